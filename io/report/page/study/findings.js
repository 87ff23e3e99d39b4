// The tables of a study.

import { DATA, rowsOf } from "../common/data.js";

export const rowsIn = (section) => rowsOf(DATA.rows[section]);

// `esr stability` either evolves families, or scores the sequences that it is given.
export const STUDY = DATA.study === "stability" && DATA.rows.sequences ? "folding" : DATA.study;

// The 95% interval of a mean over replicates. One replicate has none.
export function intervalOf(row, field) {
  const margin = row[`${field}_margin`];
  return Number.isFinite(margin) ? [row[field] - margin, row[field] + margin] : undefined;
}

// Wilson's 95% interval for a share of independent trials.
export function shareInterval(share, trials) {
  const prior = 1.96 ** 2 / trials;
  const margin = Math.sqrt(prior * (share * (1 - share) + prior / 4));
  return [-margin, margin].map((side) => (share + prior / 2 + side) / (1 + prior));
}

// The same for a count of mistakes among so many residues.
export const countInterval = (count, trials) =>
  trials > 0 ? shareInterval(count / trials, trials).map((share) => share * trials) : undefined;
