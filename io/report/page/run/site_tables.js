// The open node, site by site: its doubts, its changes from another node, and its logo.

import { DATA } from "../common/data.js";
import { chooser, html, note, paragraph, redraw, watchWidth } from "../common/elements.js";
import { about, copyButton, subject } from "../common/saving.js";
import { watch } from "../common/state.js";
import { numberColumn, percentColumn, table, textColumn } from "../common/table.js";
import { counted, inNameOrder, listed } from "../common/text.js";
import { callText, logoFigure } from "./logo.js";
import { isTip, MODEL, nameOf, nodeNamed, NODES, nodeSubject, RESIDUE, ROOT, TREE } from "./nodes.js";
import { asrCommand, option } from "./panel.js";
import { openNode } from "./selection.js";
import { SEQUENCES } from "./sequences.js";
import { changeName, changesBetween, hasSites, isMarked, isResidue, numbersBy, readSites } from "./sites.js";

// The menus' values for nodes have a prefix, so that no name is taken for one of their other choices.
const nodeOptions = (keep) =>
  NODES.filter((node) => keep(node) && hasSites(node))
    .map(nameOf)
    .sort(inNameOrder)
    .map((name) => [`:${name}`, name]);
const TIP_OPTIONS = nodeOptions(isTip);
// These are made once, as they may have thousands of choices.
const NUMBERING_MENU = chooser("numbering", "Number sites by", [
  ["own", "its own sequence"],
  ["columns", "alignment columns"],
  ...TIP_OPTIONS,
]);
const FROM_MENU = chooser("from", "From", [
  ["parent", TREE.rooted ? "its parent" : "the next node"],
  ...nodeOptions((node) => !isTip(node)),
  ...TIP_OPTIONS,
]);
const chosenNode = (menu) => nodeNamed(menu.control.value.match(/^:(.*)/s)?.[1]);

function chosenNumbering(node, sites) {
  if (NUMBERING_MENU.control.value === "columns")
    return { numbers: sites.map(({ column }) => String(column)), name: "the alignment's columns" };
  const reference = chosenNode(NUMBERING_MENU) ?? node;
  return { numbers: numbersBy(reference), name: nameOf(reference) };
}

const block = (title, ...children) => html("div", {}, html("h4", {}, title), children);
const orGap = (letter) => (isResidue(letter) ? letter : "gap");

// The first two of every table. A row has its `column`, from 1; 0 is the start.
const placeColumns = ({ numbers }) => [
  textColumn("Site", ({ column }) => numbers[column - 1] ?? "0"),
  numberColumn("Column", ({ column }) => column),
];

function mistakesBlock(sites, numbering) {
  const rows = sites.filter(({ truth }) => truth);
  const columns = [
    ...placeColumns(numbering),
    textColumn("True", ({ truth }) => truth.letter),
    percentColumn("p(true)", ({ truth }) => truth.probability),
    textColumn("Predicted", ({ calls }) => calls[0].letter),
    percentColumn("p(predicted)", ({ calls }) => calls[0].probability),
  ];
  return block(`Mistakes (${rows.length})`, rows.length > 0 && table("sites", rows, columns));
}

function doubtfulBlock(sites, numbering) {
  const rows = sites.filter(isMarked);
  const columns = [
    ...placeColumns(numbering),
    textColumn("SMP", ({ letter }) => orGap(letter)),
    textColumn("AltAll", ({ altall }) => orGap(altall)),
    textColumn("Best", ({ calls }) => calls[0].letter),
    percentColumn("p(best)", ({ calls }) => calls[0].probability),
    textColumn("Next", ({ calls }) => calls.slice(1, 4).map(callText).join(", ")),
    percentColumn("Present", ({ presence }) => presence),
  ];
  return block(
    `Doubtful sites (${rows.length})`,
    note(
      `The best ${RESIDUE} has under 80%${DATA.variations_make_doubt ? " or is not robust" : ""}, or a gap has 20 to 80%.`,
    ),
    rows.length > 0 && table("sites", rows, columns),
  );
}

function indelBlock({ indels }, numbering) {
  const rows = indels.map(([column, last, letters, probability, present]) => ({
    column,
    last,
    letters,
    probability,
    present,
  }));
  const columns = [
    ...placeColumns(numbering),
    numberColumn("To column", ({ last }) => last),
    percentColumn("Present", ({ probability }) => probability),
    textColumn("In SMP", ({ present }) => (present ? "present" : "absent")),
    textColumn("Letters", ({ letters }) => letters),
  ];
  return block(
    `Doubtful insertions and deletions (${rows.length})`,
    rows.length > 0 && [
      note("Each is there as a whole, or not at all. AltAll takes the other side."),
      table("indels", rows, columns),
    ],
  );
}

function robustnessBlock({ robustness }, sites, numbering) {
  const rows = robustness.changes.map(([column, letters, inserted, variation, share]) => ({
    column,
    own: inserted ? "gap" : orGap(sites[column - 1].letter),
    other: `${inserted ? "insertion of " : ""}${orGap(letters)}`,
    under: DATA.variations[variation],
    share,
  }));
  const columns = [
    ...placeColumns(numbering),
    textColumn("SMP", ({ own }) => own),
    textColumn("Becomes", ({ other }) => other),
    textColumn("Under", ({ under }) => (under.kind === "trees" ? "other trees" : under.name)),
  ];
  if (DATA.variations.some(({ kind }) => kind === "trees"))
    columns.push(
      percentColumn("Of the trees", ({ under, share }) => (under.kind === "trees" ? share : null)),
    );
  return block(
    `Sites that are not robust (${robustness.sites})`,
    html(
      "p",
      { id: "for-paper" },
      robustness.sentence,
      " ",
      copyButton("Copy", () => robustness.sentence),
    ),
    !DATA.variations_make_doubt &&
      note("To add these to the doubtful sites and to AltAll, give esr report a -m for each model."),
    rows.length > 0 &&
      table(
        "sensitive",
        rows.sort((a, b) => a.column - b.column),
        columns,
      ),
  );
}

function changeList(from, node, numbering) {
  const rows = changesBetween(from, node).map((change) => ({ ...change, column: change.first }));
  const kinds = ["substitution", "insertion", "deletion"].map((kind) =>
    counted(rows.filter((change) => change.kind === kind).length, kind),
  );
  // A modern sequence is known.
  const sureness =
    (side, owner) =>
    ({ kind, sites }) => {
      const { letter, calls, presence } = sites[side];
      if (isTip(owner)) return 1;
      if (kind === "substitution") return calls.find((call) => call.letter === letter)?.probability;
      return presence === null ? null : isResidue(letter) ? presence : 1 - presence;
    };
  const columns = [
    textColumn("Change", (change) => changeName(change, numbering.numbers)),
    numberColumn("Column", ({ first }) => first),
    numberColumn("To column", ({ first, last }) => (last === first ? null : last)),
    percentColumn("p(before)", sureness(0, from)),
    percentColumn("p(after)", sureness(1, node)),
  ];
  const pair = `${nameOf(from)},${nameOf(node)}`;
  return [
    html("p", { id: "change-count" }, `From ${nameOf(from)} to ${nameOf(node)}: ${listed(kinds)}.`),
    rows.length > 0 && [
      about(html("div", {}, table("changes", rows, columns)), { name: `from-${nodeSubject(from).name}` }),
      note(
        "Each p is that of one node's own letter. This also gives the probability of each change as a whole:",
      ),
      asrCommand("changes-command", node, ` ${option("--changes", pair)}`),
    ],
  ];
}

function changesBlock(node, numbering) {
  const from = chosenNode(FROM_MENU) ?? (node === ROOT ? undefined : TREE.parent[node]);
  if (from === undefined || from === node)
    return block("Changes", FROM_MENU, paragraph("Choose another node to compare it with."));
  return block(
    "Changes",
    FROM_MENU,
    hasSites(from)
      ? changeList(from, node, numbering)
      : paragraph(`This file has no room for ${nameOf(from)}.`),
  );
}

function siteView(node, width) {
  const sites = readSites(node);
  const numbering = chosenNumbering(node, sites);
  const ancestor = TREE.ancestors[node];
  const blocks = isTip(node)
    ? [mistakesBlock(sites, numbering), changesBlock(node, numbering)]
    : [
        doubtfulBlock(sites, numbering),
        changesBlock(node, numbering),
        indelBlock(ancestor, numbering),
        ancestor.robustness && robustnessBlock(ancestor, sites, numbering),
      ];
  const logo = logoFigure(node, sites, numbering, SEQUENCES[TREE.sequence[node]]?.suspect, width);
  return about(
    html("div", {}, html("div", { id: "logo" }, logo), html("div", { class: "halves" }, blocks)),
    subject("model", MODEL),
    nodeSubject(node),
  );
}

export function showSites(place) {
  const [heading, body] = [html("h3"), html("div")];
  place.append(heading, html("div", { class: "controls" }, NUMBERING_MENU), body);
  const draw = () => {
    const node = openNode();
    place.hidden = !hasSites(node);
    if (place.hidden) return;
    heading.textContent = `${nameOf(node)}, site by site`;
    redraw(body, siteView(node, Math.max(280, body.clientWidth - 18)));
  };
  watch(["node", "numbering", "from"], draw);
  watchWidth(body, draw);
}
