// The tree's shape, and what the whole page calls things. Nodes are in postorder: a clade is a run of
// numbers that ends with its ancestor.

import { DATA } from "../common/data.js";
import { counted, slug } from "../common/text.js";

export const TREE = DATA.tree;
export const NODES = TREE.parent.map((_, node) => node);
export const ROOT = NODES.length - 1;

export const MODEL = DATA.models[DATA.shown_model].label;
export const PREDICTIONS = `${MODEL}, ${DATA.shown_scheme} scheme`;
export const IS_PROTEIN = DATA.alphabet === "protein";
export const RESIDUE = IS_PROTEIN ? "residue" : "state";
export const residues = (count) => counted(count, RESIDUE);

export const isTip = (node) => TREE.sequence[node] >= 0;
export const nameOf = (node) => TREE.label[node];

const BY_NAME = new Map(NODES.map((node) => [nameOf(node), node]));
export const nodeNamed = (name) => BY_NAME.get(name);

export const CHILDREN = NODES.map(() => []);
export const TIP_COUNTS = NODES.map((node) => Number(isTip(node)));
const FIRST_IN_CLADE = [...NODES];
for (const node of NODES.slice(0, -1)) {
  const parent = TREE.parent[node];
  CHILDREN[parent].push(node);
  TIP_COUNTS[parent] += TIP_COUNTS[node];
  FIRST_IN_CLADE[parent] = Math.min(FIRST_IN_CLADE[parent], FIRST_IN_CLADE[node]);
}

export const holds = (clade, node) => FIRST_IN_CLADE[clade] <= node && node <= clade;
export const cladeOf = (node) => NODES.slice(FIRST_IN_CLADE[node], node + 1);
export const tipsOf = (node) => cladeOf(node).filter(isTip);

export function commonAncestor(nodes) {
  let ancestor = nodes[0];
  for (const node of nodes) while (!holds(ancestor, node)) ancestor = TREE.parent[ancestor];
  return ancestor;
}

// For the files that are saved about a node. Names that differ only in their signs still get two files.
export function nodeSubject(node) {
  const name = nameOf(node);
  return { text: `node ${name}`, name: slug(name) === name ? name : `${slug(name)}-${node + 1}` };
}

// "About 12 of its 315 residues are likely to be wrong (90% interval 7 to 18)."
export function likelySentence({ length, likely: [mean, low, high] }) {
  const count = Math.round(mean);
  const interval = `(90% interval ${low} to ${high})`;
  if (count === 0) return `None of its ${residues(length)} is likely to be wrong ${interval}.`;
  return `About ${count} of its ${residues(length)} ${count === 1 ? "is" : "are"} likely to be wrong ${interval}.`;
}
