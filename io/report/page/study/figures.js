// Each study's plots.

import { DATA } from "../common/data.js";
import { dotPlot, look, xyPlot } from "../common/plot.js";
import { countInterval, intervalOf, rowsIn, shareInterval } from "./findings.js";
import { longBranchPlots } from "./long_branch.js";
import { matrixPlots } from "./matrix.js";
import { mcmcPlots } from "./mcmc.js";

const METHOD_LOOKS = [3, 1, 2, 4, 5, 6, 7, 0];
const lookOf = (index) => look(METHOD_LOOKS[index % METHOD_LOOKS.length]);
const OVER_REPLICATES = "Bars are 95% intervals over the replicates.";
const AS_INDEPENDENT = "Bars are 95% intervals for independent residues, and so the narrowest possible.";

// One series for each value of `group`.
function seriesOf(rows, group, x, y, { interval = intervalOf, ...options } = {}) {
  return [...new Set(rows.map(group))].map((name, index) => {
    const own = rows.filter((row) => group(row) === name);
    return {
      name,
      ...lookOf(index),
      x: own.map((row) => row[x]),
      y: own.map((row) => row[y]),
      intervals: own.map((row) => interval(row, y)),
      tip: (i) => own[i].node ?? own[i].tip ?? own[i].sequence,
      ...options,
    };
  });
}

function dots(rows, name, value, { interval = intervalOf, ...options }) {
  const marks = rows.map((row, index) => ({
    name: row[name],
    ...lookOf(index),
    value: row[value],
    interval: interval(row, value),
  }));
  return dotPlot({ rows: marks, ...options });
}

function calibration(section, title) {
  return xyPlot({
    title,
    xLabel: "Probability of the SMP residue",
    yLabel: "Fraction correct",
    series: seriesOf(rowsIn(section), (row) => row.series, "average_probability", "fraction_correct", {
      line: true,
      interval: (row) => shareInterval(row.fraction_correct, row.residues),
    }),
    diagonal: true,
    caption: `Residues in ten bins of probability. Below the dashed line a model is overconfident. ${AS_INDEPENDENT}`,
  });
}

// Those with numbers are figure 1 of Sennett and Theobald.
function simulatePlots() {
  const ancestors = rowsIn("nodes").filter(({ kind }) => kind === "ancestor");
  const byAncestor = (title, [x, xLabel], [y, yLabel]) =>
    xyPlot({
      title,
      xLabel,
      yLabel,
      series: seriesOf(ancestors, (row) => row.model, x, y, { opacity: 0.7 }),
      diagonal: true,
      caption: `Each mark is one ancestor. Below the dashed line, it is worse than the model expects. ${OVER_REPLICATES}`,
    });
  const byModel = (title, label, value, decimals, meaning, level) =>
    dots(rowsIn("ancestors"), "model", value, {
      title,
      label,
      decimals,
      level,
      caption: `${meaning} ${OVER_REPLICATES}`,
    });
  return [
    byModel(
      "Overconfidence",
      "Expected less true share correct",
      "overconfidence",
      4,
      "At the dashed line, a model is as right as it says.",
      0,
    ),
    byAncestor(
      "1a. Correct against expected",
      ["average_probability", "Average probability"],
      ["fraction_correct", "Fraction correct"],
    ),
    calibration("calibration", "Calibration of the ancestors"),
    calibration("tip_calibration", "Calibration of the tips"),
    byModel(
      "1d. LnP of the true ancestors",
      "Total LnP",
      "true_lnp",
      0,
      "The measure of a model: higher is better.",
    ),
    byModel(
      "1b. Average probability",
      "Mean over all ancestors' residues",
      "average_probability",
      4,
      "Confidence, not accuracy.",
    ),
    byModel("1c. LnP of the SMP sequences", "Total LnP", "smp_lnp", 0, "Confidence, not accuracy."),
    byModel(
      "1e. Expected LnP",
      "Total expected LnP",
      "expected_lnp",
      0,
      "An honest model's is near its LnP of the true ancestors.",
    ),
    byAncestor(
      "1f. True against expected LnP",
      ["expected_lnp", "Expected LnP"],
      ["true_lnp", "LnP of the true sequence"],
    ),
  ];
}

function knownPlots() {
  const { residues, expected_mistakes: expected } = rowsIn("figures")[0];
  return [
    dots(rowsIn("methods"), "method", "mistakes", {
      title: "Mistakes by method",
      label: "Mistakes in all known ancestors",
      decimals: 1,
      level: expected,
      interval: (row) => countInterval(row.mistakes, residues),
      caption: `The dashed line is what the marginal reconstruction expects. ${AS_INDEPENDENT}`,
    }),
    xyPlot({
      title: "Mistakes against expected",
      xLabel: "Expected mistakes",
      yLabel: "Mistakes",
      series: seriesOf(rowsIn("nodes"), () => "marginal", "expected_mistakes", "marginal", {
        interval: (row) => countInterval(row.marginal, row.residues),
      }),
      diagonal: true,
      caption: `Each mark is one ancestor. Above the dashed line, it is worse than the model expects. ${AS_INDEPENDENT}`,
    }),
    calibration("calibration", "Calibration of the ancestors"),
  ];
}

function accuracyPlots() {
  const interval = ({ low, high }) => [low, high];
  return [
    dots(rowsIn("methods"), "method", "accuracy", {
      title: "Accuracy with all tips",
      label: "Probability of the true state",
      decimals: 4,
      interval,
      caption: "Bars run from the table's low to its high.",
    }),
    DATA.rows.curve &&
      xyPlot({
        title: "Accuracy against the number of tips",
        xLabel: "Tips",
        yLabel: "Accuracy",
        series: seriesOf(rowsIn("curve"), (row) => `${row.method}, ${row.search}`, "k", "accuracy", {
          line: true,
          interval,
        }),
        wholeX: true,
        caption: "Point at a mark for the tip that it adds.",
      }),
  ];
}

function stabilityPlots() {
  const methods = rowsIn("methods");
  return [
    dots(methods, "method", "overestimate", {
      title: "Bias in stability",
      label: "Too stable by, kcal/mol",
      decimals: 2,
      level: 0,
      caption: `A bar that crosses the dashed line shows no bias. ${OVER_REPLICATES}`,
    }),
    dots(methods, "method", "accuracy", {
      title: "Accuracy",
      label: "Fraction correct",
      decimals: 3,
      caption: `Over all ancestors. ${OVER_REPLICATES}`,
    }),
    xyPlot({
      title: "Bias against accuracy",
      xLabel: "Fraction correct",
      yLabel: "Too stable by, kcal/mol",
      series: seriesOf(rowsIn("nodes"), (row) => row.method, "accuracy", "overestimate"),
      level: 0,
      caption: `Each mark is one ancestor. ${OVER_REPLICATES}`,
    }),
  ];
}

function foldingPlots() {
  const rows = rowsIn("sequences").map((row, index) => ({ ...row, place: index + 1 }));
  return [
    xyPlot({
      title: "Free energy of folding",
      xLabel: "Sequence, in the order of the table",
      yLabel: "kcal/mol",
      series: seriesOf(rows, (row) => row.file, "place", "free_energy"),
      wholeX: true,
      caption: "Lower is more stable. Each is computed exactly, and so has no interval.",
    }),
    DATA.rows.samples &&
      xyPlot({
        title: "Samples against their ancestor",
        xLabel: "The ancestor, kcal/mol",
        yLabel: "Mean of its samples, kcal/mol",
        series: seriesOf(rowsIn("samples"), (row) => row.file, "free_energy", "sample_mean"),
        diagonal: true,
        caption: "Above the dashed line, the samples are less stable. Bars are 95% intervals for their mean.",
      }),
  ];
}

export const FIGURES = {
  simulate: simulatePlots,
  known: knownPlots,
  accuracy: accuracyPlots,
  stability: stabilityPlots,
  folding: foldingPlots,
  "long-branch": longBranchPlots,
  matrix: matrixPlots,
  mcmc: mcmcPlots,
};
