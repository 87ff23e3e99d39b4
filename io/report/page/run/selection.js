// The open node, the picked tips, and how much of the tree is unfolded. The state has nodes by their names.

import { setState, stateOf, statesOf } from "../common/state.js";
import {
  CHILDREN,
  cladeOf,
  commonAncestor,
  holds,
  isTip,
  nameOf,
  nodeNamed,
  NODES,
  ROOT,
  TIP_COUNTS,
  TREE,
} from "./nodes.js";

// A small tree is shown whole. A large one starts with as many rows as a laptop's screen has room for.
export const FIRST_ROWS = TIP_COUNTS[ROOT] <= 130 ? TIP_COUNTS[ROOT] : 32;
const ROWS_OF_OPENED_CLADE = 10;
const MOST_OPENED_CLADES = 50;

export const FOLDING_KEYS = ["top", "rows", "unfold", "collapse"];

const nodesIn = (key) =>
  statesOf(key)
    .map(nodeNamed)
    .filter((node) => node !== undefined);

// An unrooted tree has no node that is the family's ancestor, so none is open at first.
export const openNode = () => (stateOf("node") === null && TREE.rooted ? ROOT : nodeNamed(stateOf("node")));
export const pickedTips = () => nodesIn("pick").filter(isTip);
export const topNode = () => nodesIn("top")[0] ?? ROOT;
export const rowLimit = () => Number(stateOf("rows")) || FIRST_ROWS;

// The ancestors to unfold, the largest clade first, until a clade has so many rows.
export function largestClades(top, limit) {
  const unfolded = new Set();
  let rows = 1;
  // A parent comes before its children.
  for (const node of cladeOf(top).sort((a, b) => TIP_COUNTS[b] - TIP_COUNTS[a] || b - a)) {
    if (isTip(node) || (rows >= limit && CHILDREN[node].length > 1)) continue;
    unfolded.add(node);
    rows += CHILDREN[node].length - 1;
  }
  return unfolded;
}

// The ancestors whose children are drawn.
export function unfoldedNodes() {
  const [top, opened, collapsed] = [topNode(), nodesIn("unfold"), new Set(nodesIn("collapse"))];
  const unfolded = largestClades(top, Math.max(2, rowLimit()));
  for (const clade of opened)
    for (const node of largestClades(clade, ROWS_OF_OPENED_CLADE)) unfolded.add(node);
  for (const node of [...opened, ...TREE.named])
    for (let above = TREE.parent[node]; above >= 0; above = TREE.parent[above]) unfolded.add(above);
  // Collapsing changes nothing outside the clade.
  for (const node of [...NODES].reverse()) {
    const isCutOff = node !== top && !unfolded.has(TREE.parent[node]);
    if (collapsed.has(node) || isCutOff || !holds(top, node)) unfolded.delete(node);
  }
  return unfolded;
}

export function unfold(clade) {
  setState({
    top: holds(topNode(), clade) ? stateOf("top") : null,
    collapse: nodesIn("collapse")
      .filter((node) => !holds(node, clade))
      .map(nameOf),
    unfold: [...new Set([...statesOf("unfold"), nameOf(clade)])].slice(-MOST_OPENED_CLADES),
  });
}

export const collapse = (clade) => setState({ collapse: [...statesOf("collapse"), nameOf(clade)] });

export function reveal(node) {
  if (node === ROOT) setState({ top: null });
  else if (node !== topNode() && !unfoldedNodes().has(TREE.parent[node])) unfold(TREE.parent[node]);
}

export function showNode(node) {
  setState({ node: nameOf(node) }, { step: true });
  reveal(node);
}

// From elsewhere on the page.
export function visitNode(node) {
  showNode(node);
  document.getElementById("panel").scrollIntoView();
}

export function togglePick(tip) {
  const picked = pickedTips();
  const now = picked.includes(tip) ? picked.filter((other) => other !== tip) : [...picked, tip];
  setState({ pick: now.map(nameOf) });
  if (now.includes(tip)) reveal(tip);
  if (now.length > 1 && TREE.rooted) showNode(commonAncestor(now));
}
