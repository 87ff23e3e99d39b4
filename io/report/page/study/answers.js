// Each study's question, its answer from the findings, and its terms. An answer claims only what its intervals
// bear out.

import { DATA } from "../common/data.js";
import { counted, listed, number, percent } from "../common/text.js";
import { countInterval, intervalOf, rowsIn } from "./findings.js";
import { longBranchAnswer } from "./long_branch.js";
import { matrixAnswer } from "./matrix.js";
import { mcmcAnswer } from "./mcmc.js";

const TERMS = {
  smp: ["SMP sequence", "The single most probable residue at each site: the usual reconstruction."],
  average: [
    "Average probability",
    "The mean probability of the SMP residues, and so the share that the model expects to be right.",
  ],
  overconfidence: [
    "Overconfidence",
    "Average probability less the share that is right. Above 0, the model is wrong more often than it says.",
  ],
  lnp: ["LnP", "The logarithm of a sequence's probability. For the true sequence, higher is better."],
  elnp: ["Expected LnP, or eLnP", "The LnP that the model expects of the true sequence."],
  replicate: [
    "Replicate",
    "One simulated family. A bar, or ±, is a 95% interval for the mean over replicates.",
  ],
  calibration: ["Calibration", "Whether residues that are given 80% are right 80% of the time."],
  energy: ["Free energy", "Of folding, in kcal/mol, under a model of contacts. Lower is more stable."],
};

const methodName = (method) => ({ ml: "maximum likelihood", fitch: "Fitch's parsimony" })[method] ?? method;
const spanText = ([low, high], decimals) =>
  `95% interval ${number(low, decimals)} to ${number(high, decimals)}`;
const sideOfZero = (interval) => (interval?.[0] > 0 ? 1 : interval?.[1] < 0 ? -1 : 0);
const overlap = (a, b) => !a || !b || (a[0] <= b[1] && b[0] <= a[1]);
const withInterval = (interval, decimals) => (interval ? ` (${spanText(interval, decimals)})` : "");

function simulateAnswer() {
  const models = rowsIn("ancestors");
  const { replicates } = rowsIn("figures")[0];
  const side = (row) => sideOfZero(intervalOf(row, "overconfidence"));
  const judged = (wanted, words) => {
    const names = models.filter((row) => side(row) === wanted).map(({ model }) => model);
    return names.length > 0 && `${listed(names)} ${names.length === 1 ? "is" : "are"} ${words}.`;
  };
  const details = models.map((row) => {
    // The first of a model's nodes is the top one.
    const top = rowsIn("nodes").find(({ model }) => model === row.model);
    const points = intervalOf(row, "overconfidence")?.map((share) => 100 * share);
    return (
      `${row.model} gets ${percent(row.fraction_correct)} of the ancestors' residues right, and expects ${percent(row.average_probability)}: ` +
      `an overconfidence of ${number(100 * row.overconfidence, 2)} points${withInterval(points, 2)}. ` +
      `At ${top.node} it makes ${number(top.mistakes, 1)} mistakes${withInterval(intervalOf(top, "mistakes"), 1)}, and expects ${number(top.expected_mistakes, 1)}.`
    );
  });
  return {
    question: "Where the truth is known, are a model's ancestors as right as it says?",
    answer:
      replicates < 2
        ? "One replicate gives no interval, and so no answer. Run more, with --replicates."
        : [
            judged(1, "overconfident"),
            judged(-1, "underconfident"),
            judged(0, `not shown to be over- or underconfident by these ${replicates} replicates`),
          ]
            .filter(Boolean)
            .join(" "),
    details,
    terms: [
      TERMS.smp,
      TERMS.average,
      TERMS.overconfidence,
      TERMS.lnp,
      TERMS.elnp,
      TERMS.calibration,
      TERMS.replicate,
    ],
  };
}

function knownAnswer() {
  const { residues, expected_mistakes: expected } = rowsIn("figures")[0];
  const [marginal, ...others] = rowsIn("methods");
  const interval = (row) => countInterval(row.mistakes, residues);
  const side = sideOfZero(interval(marginal)?.map((end) => end - expected));
  const distinct = others.filter((row) => !overlap(interval(row), interval(marginal)));
  return {
    question: "How many mistakes does each method make in ancestors that are known?",
    answer:
      `The marginal reconstruction makes ${counted(marginal.mistakes, "mistake")} in ${counted(residues, "residue")}${withInterval(interval(marginal), 0)}, and expects ${number(expected, 1)}. ` +
      [
        "That is fewer than it expects.",
        "That difference may be chance.",
        "So the model looks overconfident here.",
      ][side + 1],
    details: [
      `The other methods: ${listed(others.map((row) => `${row.method} ${number(row.mistakes, 1)}`))}. ` +
        (distinct.length === 0
          ? "Their intervals all overlap that of the marginal reconstruction."
          : `The interval of ${listed(distinct.map(({ method }) => method))} lies apart from that of the marginal reconstruction.`),
      "This is one family, so the intervals take its residues as independent. Neighbouring ancestors share mistakes, and the true intervals are wider.",
    ],
    terms: [
      ["Marginal", "The most probable residue at each site of each ancestor alone: the SMP sequence."],
      ["Joint", "The most probable history of all ancestors together."],
      ["Parsimony", "The history with the fewest changes, by Fitch's method."],
      ["Sampled", "Sequences drawn at random by the marginal probabilities."],
      ["Expected mistakes", "The sum of 1 − p over the marginal reconstruction's residues."],
      TERMS.lnp,
      TERMS.elnp,
      TERMS.calibration,
    ],
  };
}

function accuracyAnswer() {
  const { node, tips } = rowsIn("figures")[0];
  const chance = ({ method, accuracy, low, high, basis }) =>
    `${percent(accuracy)} by ${methodName(method)} (${basis === "exact" ? basis : `${basis}, ${percent(low, 2)} to ${percent(high, 2)}`})`;
  const selected = rowsIn("selection");
  const best = selected.reduce((a, b) => (b.accuracy > a.accuracy ? b : a), selected[0]);
  return {
    question: `How often can the state of a site at ${node} be recovered from the tips?`,
    answer: `From all ${counted(tips, "tip")}: ${listed(rowsIn("methods").map(chance))}.`,
    details: best
      ? [`The best selection that was found has ${counted(best.k, "tip")}, and gives ${chance(best)}.`]
      : [],
    terms: [
      [
        "Accuracy",
        "The probability that a method gives a site its true state, if the tree and the model are true.",
      ],
      ["ml", "Maximum likelihood: the most probable state."],
      ["fitch", "Parsimony: a state that needs the fewest changes."],
      [
        "Basis",
        "An exact figure has no interval. A bounded one is sure to lie in its bar, and a simulated one has a 95% interval.",
      ],
      ...(best
        ? [
            [
              "Forward, backward",
              "Greedy searches, which add the best tip or remove the worst, one at a time.",
            ],
          ]
        : []),
    ],
  };
}

function stabilityAnswer() {
  const methods = rowsIn("methods").map((row) => ({ ...row, method: methodName(row.method) }));
  const { kept } = rowsIn("figures")[0];
  const bias = (row) => intervalOf(row, "overestimate");
  const named = (side) =>
    listed(methods.filter((row) => sideOfZero(bias(row)) === side).map(({ method }) => method));
  const found = [
    named(1) && `Ancestors are too stable under ${named(1)}.`,
    named(-1) && `They are too unstable under ${named(-1)}.`,
  ].filter(Boolean);
  const apart = methods.flatMap((a, index) =>
    methods
      .slice(index + 1)
      .filter((b) => !overlap(bias(a), bias(b)))
      .map((b) => `${a.method} from ${b.method}`),
  );
  return {
    question: "Are reconstructed ancestors more stable than the true ones?",
    answer:
      found.length === 0
        ? `With ${counted(kept, "replicate")}, this study cannot tell: no method's bias is shown to differ from 0. Run more, with --replicates.`
        : [...found, named(0) && `No bias is shown under ${named(0)}.`].filter(Boolean).join(" "),
    details: [
      ...methods.map(
        (row) =>
          `Under ${row.method} they are too stable by ${number(row.overestimate, 2)} kcal/mol${withInterval(bias(row), 2)}, with ${percent(row.accuracy)} of the residues right.`,
      ),
      apart.length === 0
        ? "The intervals do not tell any two methods apart."
        : `The intervals tell apart ${listed(apart)}.`,
    ],
    terms: [
      TERMS.energy,
      ["Too stable by, or bias", "The true ancestor's free energy less the reconstructed one's."],
      [
        "Methods",
        "Maximum likelihood (ml) takes the most probable residue at each site, sampling draws one by its probability, and parsimony takes the fewest changes.",
      ],
      ["Accuracy", "The share of residues that are right."],
      TERMS.replicate,
    ],
  };
}

function foldingAnswer() {
  const rows = rowsIn("sequences").sort((a, b) => a.free_energy - b.free_energy);
  const energy = (row) => `${row.sequence}, at ${number(row.free_energy, 2)} kcal/mol`;
  return {
    question: "How stable are these sequences in the structure, under a model of contacts?",
    answer:
      rows.length === 1
        ? `There is one: ${energy(rows[0])}.`
        : `The most stable is ${energy(rows[0])}, and the least ${energy(rows.at(-1))}.`,
    details: [
      new Set(rows.map(({ missing }) => missing)).size > 1 &&
        "They miss different numbers of residues, so their energies are not all comparable.",
      DATA.rows.samples &&
        `${number(rowsIn("samples").filter((row) => row.free_energy < intervalOf(row, "sample_mean")?.[0]).length)} of ${counted(rowsIn("samples").length, "ancestor")} with samples are more stable than the 95% interval of their samples' mean.`,
      "The model shows trends. It does not predict one protein's measured stability.",
    ].filter(Boolean),
    terms: [
      TERMS.energy,
      ["Folded", "The share of molecules that the model puts in the native structure."],
      ["Missing", "Residues of the structure for which the sequence has none."],
    ],
  };
}

export const ANSWERS = {
  simulate: simulateAnswer,
  known: knownAnswer,
  accuracy: accuracyAnswer,
  stability: stabilityAnswer,
  folding: foldingAnswer,
  "long-branch": longBranchAnswer,
  matrix: matrixAnswer,
  mcmc: mcmcAnswer,
};
