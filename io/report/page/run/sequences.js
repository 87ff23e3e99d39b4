// How well each modern sequence was reconstructed.

import { DATA, rowsOf } from "../common/data.js";
import { html, link, paragraph } from "../common/elements.js";
import { about, subject } from "../common/saving.js";
import { numberColumn, percentColumn, table, textColumn } from "../common/table.js";
import { counted } from "../common/text.js";
import { MODEL, nodeNamed, PREDICTIONS, RESIDUE } from "./nodes.js";
import { visitNode } from "./selection.js";

const SUSPECTS = new Map(rowsOf(DATA.suspects).map((suspect) => [suspect.sequence, suspect]));

// By row of the alignment.
export const SEQUENCES = rowsOf(DATA.by_sequence).map((scores, row) => ({
  ...scores,
  name: DATA.names[row],
  wrong: scores.mistakes / scores.residues,
  suspect: SUSPECTS.get(DATA.names[row]),
}));
export const SCORED_SEQUENCES = SEQUENCES.filter((sequence) => sequence.residues > 0);

export const nodeLink = (name) => link(name, () => visitNode(nodeNamed(name)));

export function sequenceTable() {
  const evidence = (row) => row.suspect?.evidence ?? 0;
  const rows = [...SCORED_SEQUENCES].sort((a, b) => evidence(b) - evidence(a) || b.wrong - a.wrong);
  const unscored = DATA.names.length - rows.length;
  const suspectColumns = [
    textColumn(
      "Suspect columns",
      ({ suspect }) => suspect && `${suspect.first_column} to ${suspect.last_column}`,
    ),
    numberColumn("Mistakes there", ({ suspect }) => suspect?.mistakes),
    numberColumn("Expected there", ({ suspect }) => suspect?.expected_mistakes, 1),
  ];
  const columns = [
    textColumn("Sequence", (row) => row.name, nodeLink),
    percentColumn("Wrong", (row) => row.wrong, 1),
    numberColumn("Mistakes", (row) => row.mistakes),
    numberColumn("Expected", (row) => row.expected_mistakes, 1),
    numberColumn("Sites predicted", (row) => row.residues),
    numberColumn("LnP", (row) => row.true_lnp, 1),
    numberColumn("Expected LnP", (row) => row.expected_lnp, 1),
    ...(SUSPECTS.size > 0 ? suspectColumns : []),
  ];
  return [
    paragraph(
      `Each ${RESIDUE} was hidden and reconstructed (${PREDICTIONS}). The worst sequences come first`,
      SUSPECTS.size > 0
        ? ": those with a suspect stretch, which is predicted far worse than expected and is often misaligned, and then those with the largest share wrong. "
        : ", by their share wrong. ",
      "Click a heading to sort, and a name for its logo.",
      unscored > 0 && ` Left out, with no prediction: ${counted(unscored, "sequence")}.`,
    ),
    about(
      html("div", {}, table("sequence-table", rows, columns)),
      subject("model", MODEL),
      subject("scheme", DATA.shown_scheme),
    ),
  ];
}
