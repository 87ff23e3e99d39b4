// A node's sites, as read from its logo; their numbers; and the changes between two nodes.

import { DATA } from "../common/data.js";
import { TREE } from "./nodes.js";

// The grammar is in io/report/logos.hpp.
const LOGO_COLUMN = /([-.A-Z])(\d\d)?((?:[a-z]\d\d)*)(\?)?(?:~(\d\d))?(?:=(.))?(?:>(.))?(?:!([a-z]\d\d))?/g;
const GAP = "-";
const UNSEEN = "?";
// As in engine/reconstruct/changes.cpp: neighbouring columns are two events if their probabilities differ by more.
const SAME_INDEL = 0.3;

export const hasSites = (node) => Boolean(DATA.logos[node]);
export const isResidue = (letter) => letter !== GAP && letter !== UNSEEN;

// Each has its `letter` in the node's own sequence and in `altall`, and its `calls` by falling probability.
export function readSites(node) {
  const call = (code) => ({ letter: code[0].toUpperCase(), probability: Number(code.slice(1)) / 100 });
  return [...DATA.logos[node].matchAll(LOGO_COLUMN)].map(
    ([, first, share, rest, doubt, presence, own, altall, truth], index) => {
      const letter = own ?? truth?.[0].toUpperCase() ?? first;
      return {
        column: index + 1,
        letter,
        altall: altall ?? letter,
        calls: "-.".includes(first) ? [] : [first + (share ?? 100), ...(rest.match(/.../g) ?? [])].map(call),
        doubt: Boolean(doubt),
        presence: presence ? Number(presence) / 100 : null,
        truth: truth ? call(truth) : null,
      };
    },
  );
}

export const isMarked = (site) => site.doubt || site.presence !== null || site.truth !== null;

// 1 if an ancestor's sequence starts with an added methionine for which no column has room, else 0.
export function residuesBefore(sequence, letters) {
  return sequence ? sequence.length - letters.filter(isResidue).length : 0;
}

// By column, its place among a node's residues. 45+2 is the second column after its 45th.
export function numbersBy(node) {
  const letters = readSites(node).map(({ letter }) => letter);
  let [position, inserted] = [residuesBefore(TREE.ancestors[node]?.smp, letters), 0];
  return letters.map((letter) => {
    [position, inserted] = isResidue(letter) ? [position + 1, 0] : [position, inserted + 1];
    return inserted === 0 ? String(position) : `${position}+${inserted}`;
  });
}

// The first methionine is the same residue, in whichever columns the aligner has put it.
function withoutLoneMethionines(nodes, rows) {
  const starts = rows.map((row) => row.findIndex((letter) => letter !== GAP));
  if (!TREE.starts_with_methionine.at(-1) || starts.includes(-1)) return;
  const alone = starts.map((start, side) => rows[side][start] === "M" && rows[1 - side][start] === GAP);
  const hasNoColumn = (side) => rows[side][starts[side]] !== "M" && TREE.starts_with_methionine[nodes[side]];
  if (![0, 1].every((side) => alone[side] || hasNoColumn(side))) return;
  for (const side of [0, 1]) if (alone[side]) rows[side][starts[side]] = GAP;
}

// The differences that `esr asr --changes` lists, as {kind, first, last, before, after, sites}.
export function changesBetween(from, to) {
  const sites = [from, to].map(readSites);
  const rows = sites.map((all) => all.map(({ letter }) => letter));
  withoutLoneMethionines([from, to], rows);
  const presence = (site) => site.presence ?? Number(isResidue(site.letter));
  const isKnown = (letter) => !"BJXZ*".includes(letter);
  const changes = [];
  // The insertion or deletion that the next column may continue.
  let run = null;
  rows[0].forEach((before, index) => {
    const after = rows[1][index];
    const pair = sites.map((all) => all[index]);
    const [column, kind] = [
      index + 1,
      before === GAP ? "insertion" : after === GAP ? "deletion" : "substitution",
    ];
    if (before === after || before === UNSEEN || after === UNSEEN || kind === "substitution") {
      if (before !== GAP) run = null;
      if (before !== after && [before, after].every((letter) => isResidue(letter) && isKnown(letter)))
        changes.push({ kind, first: column, last: column, before, after, sites: pair });
      return;
    }
    const sureness = Math.abs(presence(pair[0]) - presence(pair[1]));
    if (run?.kind !== kind || Math.abs(run.sureness - sureness) > SAME_INDEL) {
      run = { kind, first: column, before: "", after: "", sites: pair, sureness };
      changes.push(run);
    }
    run.last = column;
    run[kind === "insertion" ? "after" : "before"] += kind === "insertion" ? after : before;
  });
  return changes;
}

// Such as Q102R, 45_47delKLM or 45+1_45+2insGS.
export function changeName({ kind, first, last, before, after }, numbers) {
  if (kind === "substitution") return `${before}${numbers[first - 1]}${after}`;
  const place = first === last ? numbers[first - 1] : `${numbers[first - 1]}_${numbers[last - 1]}`;
  return kind === "insertion" ? `${place}ins${after}` : `${place}del${before}`;
}
