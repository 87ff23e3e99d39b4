// The open node beside the tree: what it is, how wrong it is, and its sequences.

import { DATA } from "../common/data.js";
import { html, link, note, redraw, warning } from "../common/elements.js";
import { about, copyButton, saveButton, subject } from "../common/saving.js";
import { stateOf, watch } from "../common/state.js";
import { counted, listed, number, percent, shellWord } from "../common/text.js";
import {
  IS_PROTEIN,
  isTip,
  likelySentence,
  MODEL,
  nameOf,
  nodeSubject,
  PREDICTIONS,
  RESIDUE,
  residues,
  ROOT,
  TIP_COUNTS,
  tipsOf,
  TREE,
} from "./nodes.js";
import { openNode, showNode } from "./selection.js";
import { SEQUENCES } from "./sequences.js";
import { hasSites, isMarked, isResidue, readSites, residuesBefore } from "./sites.js";

// A value that starts with a dash would be read as an option.
export const option = (name, value) => `${name}${value.startsWith("-") ? "=" : " "}${shellWord(value)}`;

export function asrCommand(id, node, more = "") {
  const prefix = shellWord(`anc_${nodeSubject(node).name}`);
  const command = `${DATA.asr_command} ${option("--node", nameOf(node))}${more} -o ${prefix}`;
  return html(
    "div",
    { class: "command" },
    html("pre", { id }, command),
    copyButton("Copy", () => command),
  );
}

const facts = (pairs) =>
  html(
    "dl",
    {},
    pairs.filter(Boolean).map(([term, ...text]) => [html("dt", {}, term), html("dd", {}, text)]),
  );

function parentFact(node) {
  const parent = TREE.parent[node];
  return (
    node !== ROOT && [TREE.rooted ? "Parent" : "Next node", link(nameOf(parent), () => showNode(parent))]
  );
}

function supportFact(node) {
  if (node === ROOT) return false;
  return [
    "Support",
    TREE.support[node] ? `${TREE.support[node]} (${TREE.support_kind})` : "None was given with the tree",
  ];
}

function robustnessFact({ robustness }) {
  if (!robustness) return ["Robustness", "Not tested: give esr report more -m, --trees or --alignments"];
  const { sites, clade_frequency: frequency } = robustness;
  const under = listed(DATA.variations.map(({ kind, name }) => (kind === "trees" ? "other trees" : name)));
  return [
    "Robustness",
    `${counted(sites, "site changes", "sites change")} under ${under}`,
    // Rounded down, so that 100% means all.
    frequency !== null && `. Its clade is in ${Math.floor(100 * frequency + 1e-9)}% of the trees`,
  ];
}

function sequenceBlock(id, title, sequence, sites, letterOf, isShaded) {
  const letters = sites.map(letterOf);
  const start = "M".repeat(residuesBefore(sequence, letters));
  const protein = start + letters.filter(isResidue).join("");
  const shown = sites
    .filter((site) => isResidue(letterOf(site)))
    .map((site) => (isShaded(site) ? html("mark", {}, letterOf(site)) : letterOf(site)));
  return [
    html(
      "h4",
      { id: `${id}-heading` },
      `${title} `,
      copyButton("Copy", () => protein),
      saveButton("Save FASTA", id, "fasta", () => `${sequence.header}\n${protein}\n`),
    ),
    html("pre", { id, class: "protein" }, start, shown),
  ];
}

function sequenceBlocks({ smp, altall, added_methionine: added }, sites) {
  const differs = (site) => site.altall !== site.letter;
  const unknown = sites.filter(({ letter }) => letter === "X").length;
  return [
    unknown > 0 &&
      warning(`It has X at ${counted(unknown, "site")}, where no residue is known: decide before you order.`),
    sequenceBlock("smp", "Most probable (SMP) sequence", smp, sites, (site) => site.letter, isMarked),
    note("Doubtful sites are shaded.", added && " Its first methionine was added."),
    sequenceBlock("altall", "AltAll sequence", altall, sites, (site) => site.altall, differs),
    note(
      `It takes every plausible alternative at once, as a worst case to test beside the SMP sequence. They differ at ${counted(sites.filter(differs).length, "site")}. `,
      likelySentence(altall),
    ),
  ];
}

function descendants(node) {
  const names = tipsOf(node).map(nameOf).join("\n");
  return html(
    "details",
    { id: "descendants" },
    html(
      "summary",
      {},
      counted(TIP_COUNTS[node], "sequence"),
      " ",
      copyButton("Copy names", () => `${names}\n`),
    ),
    html("pre", { class: "scroll" }, names),
  );
}

function ancestorPanel(node) {
  const ancestor = TREE.ancestors[node];
  const { smp } = ancestor;
  const sites = hasSites(node) ? readSites(node) : null;
  const what = node === ROOT ? "the ancestor of all" : "the common ancestor of";
  return [
    !TREE.rooted &&
      warning(
        "The tree has no root, so this is only a point on it, and it is not known which sequences descend from it. Choose a root before you order.",
      ),
    html(
      "p",
      { id: "about", class: "answer" },
      TREE.rooted && `${nameOf(node)} is ${what} ${counted(TIP_COUNTS[node], "sequence")}. `,
      likelySentence(smp),
    ),
    facts([
      TREE.rooted && ["Descendants", descendants(node)],
      parentFact(node),
      supportFact(node),
      [
        "Its model",
        `${MODEL} expects ${number(ancestor.expected_mistakes, 1)} mistakes: an average probability of ${percent(1 - ancestor.expected_mistakes / smp.length)}. The expected LnP is ${number(TREE.expected_lnp[node], 1)}.`,
        ancestor.overconfident &&
          html("strong", {}, " It is overconfident here, and marks too few sites as doubtful."),
      ],
      sites && [
        "In doubt",
        `${residues(sites.filter(({ doubt }) => doubt).length)}, and ${counted(ancestor.indels.length, "insertion or deletion", "insertions or deletions")}`,
      ],
      robustnessFact(ancestor),
    ]),
    !IS_PROTEIN &&
      warning("3Di states describe local shape, and are not amino acids. There is no sequence to order."),
    IS_PROTEIN && sites && sequenceBlocks(ancestor, sites),
    !sites && warning("This file has no room for its sites. The command below writes them."),
    html("h4", {}, "To write it as files, run this beside the store"),
    asrCommand("asr-command", node),
  ];
}

function tipPanel(node) {
  const scores = SEQUENCES[TREE.sequence[node]];
  const suspect = scores?.suspect;
  return [
    html(
      "p",
      { id: "about", class: "answer" },
      `${nameOf(node)} is a modern sequence. `,
      scores?.residues > 0
        ? `Its reconstruction makes ${counted(scores.mistakes, "mistake")} in ${residues(scores.residues)}, where ${number(scores.expected_mistakes, 1)} were expected.`
        : `None of its ${RESIDUE}s has been predicted under ${MODEL}.`,
    ),
    suspect &&
      warning(
        `Columns ${suspect.first_column} to ${suspect.last_column} are predicted far worse than expected, with ${suspect.mistakes} mistakes against ${number(suspect.expected_mistakes, 1)}. Check that they are aligned rightly.`,
      ),
    facts([parentFact(node), scores?.residues > 0 && ["Predicted by", PREDICTIONS]]),
    !hasSites(node) && warning("This file has no room for its logo."),
  ];
}

function nodePanel(node) {
  const address = () => `${location.href.split("#")[0]}#${new URLSearchParams({ node: nameOf(node) })}`;
  return about(
    html(
      "div",
      {},
      html("h3", {}, html("span", { id: "node-name" }, nameOf(node)), " ", copyButton("Copy link", address)),
      isTip(node) ? tipPanel(node) : ancestorPanel(node),
    ),
    subject("model", MODEL),
    nodeSubject(node),
  );
}

export function showPanel(place) {
  watch(["node"], () => {
    if (openNode() !== undefined) redraw(place, nodePanel(openNode()));
    else if (stateOf("node") !== null) redraw(place, warning(`This tree has no node “${stateOf("node")}”.`));
    else
      redraw(
        place,
        warning("No node is open, as the tree has no root. The top of the page says how to choose one."),
      );
  });
}
