// The first screen's second question: how wrong are the ancestors?

import { DATA, quantile } from "../common/data.js";
import { html, note, paragraph, warning } from "../common/elements.js";
import { counted, number } from "../common/text.js";
import {
  IS_PROTEIN,
  likelySentence,
  MODEL,
  nameOf,
  RESIDUE,
  residues,
  ROOT,
  TIP_COUNTS,
  TREE,
} from "./nodes.js";
import { nodeLink, SCORED_SEQUENCES } from "./sequences.js";

function rootRequest() {
  return [
    html("p", { class: "answer" }, "Choose a root first."),
    paragraph(
      "This tree is unrooted, so it does not say which node is the family's ancestor. Make the report again with an outgroup, or else with --midpoint or --mad:",
    ),
    html("pre", { id: "root-command" }, `${DATA.report_command} --outgroup NAME,NAME -o report.html`),
    note("If the tree's top node is the root, in spite of its three branches or more, give --keep-root."),
  ];
}

function namedAncestors() {
  const item = (node) => {
    const { smp, indels } = TREE.ancestors[node];
    return html(
      "li",
      {},
      html("strong", {}, nodeLink(nameOf(node))),
      `, ancestor of ${node === ROOT ? "all " : ""}${counted(TIP_COUNTS[node], "sequence")}. `,
      likelySentence(smp),
      indels.length > 0 &&
        ` ${counted(indels.length, "insertion or deletion is", "insertions or deletions are")} also in doubt.`,
    );
  };
  return [
    html("ul", { id: "named", class: "scroll" }, [...new Set([ROOT, ...TREE.named])].map(item)),
    note(
      `Reconstructed under ${MODEL}, and taking the tree and the alignment as right.`,
      TREE.named.length === 0 && " Find others in the tree below, or name them with --mrca NAME=TIP,TIP.",
    ),
  ];
}

// Counts are per sequence only where whole sequences were predicted.
function modernMistakes() {
  if (SCORED_SEQUENCES.length === 0) return null;
  const median = (field) =>
    quantile(
      SCORED_SEQUENCES.map((row) => row[field]),
      0.5,
    );
  const worst = SCORED_SEQUENCES.reduce((a, b) => (b.mistakes > a.mistakes ? b : a));
  const [thing, mistakes] = [IS_PROTEIN ? "protein" : "sequence", counted(median("mistakes"), "mistake")];
  const typical = DATA.shown_partial
    ? `So far a typical modern ${thing} has ${residues(median("residues"))} predicted, with ${mistakes}`
    : `Reconstructed from its relatives, a typical modern ${thing} has ${mistakes} in ${residues(median("residues"))}`;
  return html(
    "p",
    { id: "per-protein" },
    `${typical}, where the model expects ${number(median("expected_mistakes"))}.`,
    worst.mistakes > 0 && [" The most is ", number(worst.mistakes), ", in ", nodeLink(worst.name), "."],
  );
}

function twinWarning() {
  if (DATA.twins === 0) return null;
  const text = `${number(DATA.twins)} of the ${number(DATA.names.length)} sequences have an identical twin. A twin makes a hidden ${RESIDUE} trivial to predict, so the figures for modern sequences flatter.`;
  return html("div", { id: "twins" }, warning(text));
}

export const overview = () => [
  TREE.rooted ? namedAncestors() : rootRequest(),
  modernMistakes(),
  twinWarning(),
];
