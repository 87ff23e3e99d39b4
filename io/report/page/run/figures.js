// Each function takes the models that have the chosen scheme, as {name, colour, shape, results}.

import { DATA, rowsOf } from "../common/data.js";
import { html, paragraph } from "../common/elements.js";
import { dotPlot, look, plots, xyPlot } from "../common/plot.js";
import { about, subject } from "../common/saving.js";
import { number, percent } from "../common/text.js";
import { MODEL, nodeNamed, PREDICTIONS } from "./nodes.js";
import { visitNode } from "./selection.js";

const LEAST_IN_BIN = 10;

function totalPlot(models, title, label, value, decimals, caption) {
  const rows = models.map((model) => ({ ...model, value: value(model.results.total) }));
  return dotPlot({ title, label, rows, decimals, caption });
}

function sequencePlot(models, x, y, options) {
  const slopes = models.map(({ name, results }) => `${name} ${number(results.total[`${y}_slope`], 2)}`);
  const series = models.map((model) => {
    const values = model.results.by_sequence;
    return {
      ...model,
      x: values[x].map((value, row) => (values.residues[row] > 0 ? value : null)),
      y: values[y],
      radius: 2,
      opacity: 0.6,
      tip: (row) => DATA.names[row],
      click: (row) => visitNode(nodeNamed(DATA.names[row])),
    };
  });
  return xyPlot({
    ...options,
    series,
    diagonal: true,
    caption: `One mark for each sequence. Slopes: ${slopes.join(", ")}.`,
  });
}

function reliabilityPlot(models, title, [count, x, y], caption) {
  const series = models.map((model) => {
    const curve = model.results.reliability;
    const filled = curve[x].map((value, bin) => (curve[count][bin] >= LEAST_IN_BIN ? value : null));
    return {
      ...model,
      line: true,
      x: filled,
      y: curve[y],
      tip: (bin) => `${number(curve[count][bin])} residues`,
    };
  });
  return xyPlot({
    title,
    xLabel: "Probability",
    yLabel: "Fraction correct",
    series,
    diagonal: true,
    xRange: [0, 1],
    caption,
  });
}

function mistakeCountPlot(model) {
  const { mistakes, observed, expected } = model.results.mistake_distribution;
  const running = (values) => {
    let sum = 0;
    return values.map((value) => (sum += value));
  };
  return xyPlot({
    title: "Mistakes for each sequence",
    xLabel: "Mistakes",
    yLabel: "Sequences, cumulative",
    wholeX: true,
    series: [
      { name: "Expected", ...look(0), line: true, radius: 0, x: mistakes, y: running(expected) },
      { name: "Made", ...look(3), line: true, radius: 0, x: mistakes, y: running(observed) },
    ],
    caption: `${model.name}. The expectation is Poisson-binomial.`,
  });
}

export function calibrationFigures(models) {
  const shown = models.find(({ name }) => name === MODEL) ?? models[0];
  return plots(
    reliabilityPlot(
      models,
      "The most probable residues",
      ["residues", "probability", "fraction_correct"],
      `The first choice at each site, in bins of at least ${LEAST_IN_BIN} residues.`,
    ),
    reliabilityPlot(
      models,
      "All 20 residues",
      ["states", "state_probability", "state_fraction_correct"],
      "The alternatives too, which samples and AltAll draw on.",
    ),
    about(mistakeCountPlot(shown), subject("model", shown.name)),
  );
}

function pruningPlot(models, field, options) {
  const series = models.map((model) => {
    const steps = rowsOf(DATA.pruning).filter((step) => step.model === model.name);
    return {
      ...model,
      line: true,
      x: steps.map((step) => step.sequences),
      y: steps.map((step) => step[field]),
    };
  });
  return series.some(({ y }) => y.some(Number.isFinite))
    ? xyPlot({ xLabel: "Sequences left in the tree", wholeX: true, series, ...options })
    : null;
}

function figure4(models) {
  const axes = { xLabel: "Average probability", yLabel: "Fraction correct" };
  const tempered = DATA.clouds.map((cloud, index) => ({
    name: DATA.names[cloud.sequence],
    ...look([3, 1, 2, 5, 4][index % 5]),
    opacity: 0.75,
    x: cloud.tempered.average_probability,
    y: cloud.tempered.fraction_correct,
  }));
  return [
    html("h3", {}, "Figure 4. Does average probability predict the fraction correct?"),
    plots(
      sequencePlot(models, "average_probability", "fraction_correct", {
        title: "4a. Most probable sequences",
        ...axes,
      }),
      pruningPlot(models, "fraction_correct", {
        title: "4d. Accuracy in sparser trees",
        yLabel: "Mean fraction correct",
        caption: "Tips on the shortest branches are removed first. Nothing is refitted.",
      }),
      pruningPlot(models, "slope", {
        title: "4e. Calibration in sparser trees",
        yLabel: "Slope, as in 4a",
        level: 1,
        yRange: [0.8, 1.2],
        caption: "A slope of 1 is calibrated.",
      }),
      tempered.length === 0
        ? null
        : xyPlot({
            title: "4f. Less probable sequences",
            ...axes,
            series: tempered,
            diagonal: true,
            caption: `Samples tempered towards lower probability (${PREDICTIONS}).`,
          }),
    ),
  ];
}

function figure5(models) {
  return [
    html("h3", {}, "Figure 5. Is the most confident model the best one?"),
    plots(
      totalPlot(
        models,
        "5a. LnP of the SMP sequences",
        "Total LnP",
        (total) => total.smp_lnp,
        0,
        "Confidence, not accuracy.",
      ),
      totalPlot(
        models,
        "5b. LnP of the true sequences",
        "Total LnP",
        (total) => total.true_lnp,
        0,
        "The measure of a model: higher is better.",
      ),
      totalPlot(
        models,
        "5c. Average probability",
        "Mean over all residues",
        (total) => total.average_probability,
        4,
        "Confidence, not accuracy.",
      ),
      totalPlot(
        models,
        "5d. Correct residues",
        "Residues",
        (total) => total.correct,
        0,
        "Blind to how bad a mistake is.",
      ),
    ),
  ];
}

function histogramPlot(models, title, xLabel, edges, counts, caption) {
  const series = models.map((model) => {
    const bins = model.results.mistake_histograms;
    return {
      ...model,
      line: true,
      radius: 2,
      x: bins[edges].map((edge) => edge + bins[edges][1] / 2),
      y: bins[counts],
    };
  });
  return xyPlot({ title, xLabel, yLabel: "Mistakes", series, yRange: [0], caption });
}

// Models share most of their mistakes, so only the rest can tell them apart.
function ownMistakesPlot(models, scheme) {
  const [best, ...others] = rowsOf(DATA.verdict);
  if (best.scheme !== scheme) return null;
  const named = (row) => models.find(({ name }) => name === row.model);
  const rows = others
    .filter((row) => Math.min(row.own_mistakes, row.best_models_own_mistakes) >= LEAST_IN_BIN)
    .map((row) => ({
      ...named(row),
      value: row.own_mistakes_entropy,
      rival: { ...named(best), value: row.best_models_own_mistakes_entropy },
    }));
  return dotPlot({
    title: "6d, paired. Unshared mistakes",
    label: "Median entropy (nats)",
    rows,
    decimals: 2,
    caption: `Each model's mistakes that ${best.model} avoids; the paler mark is for the reverse.`,
  });
}

function figure6(models, scheme) {
  return [
    html("h3", {}, "Figure 6. What kind of mistakes does each model make?"),
    plots(
      histogramPlot(
        models,
        "6a. The true residue at mistakes",
        "Probability of the true residue",
        "probability_from",
        "true_probability",
        "Further right is better.",
      ),
      histogramPlot(
        models,
        "6b. The chosen residue at mistakes",
        "Probability of the SMP residue",
        "probability_from",
        "smp_probability",
        "Further left is better: the model knew that it was unsure.",
      ),
      html(
        "div",
        {},
        totalPlot(
          models,
          "6c. Chemical size of a mistake",
          "Grantham distance per mistake",
          (total) => total.grantham_per_mistake,
          1,
          "Lower is better.",
        ),
        ownMistakesPlot(models, scheme),
      ),
      histogramPlot(
        models,
        "6d. Where mistakes fall",
        "Entropy of the column (nats)",
        "entropy_from",
        "entropy",
        "Mistakes in conserved columns, on the left, are likelier to matter.",
      ),
    ),
  ];
}

function figure7(models) {
  return [
    html("h3", {}, "Figure 7. What does the whole distribution predict?"),
    plots(
      totalPlot(
        models,
        "7a. Expected LnP",
        "Total expected LnP",
        (total) => total.expected_lnp,
        0,
        "It needs no knowledge of the truth.",
      ),
      totalPlot(
        models,
        "7b. Expected correct residues",
        "Residues",
        (total) => total.expected_fraction_correct * total.residues,
        0,
        "In sampled sequences.",
      ),
      totalPlot(
        models,
        "7c. Expected size of a mistake",
        "Grantham distance per mistake",
        (total) => total.expected_grantham_per_mistake,
        1,
        "In sampled sequences. Lower is better.",
      ),
      sequencePlot(models, "expected_lnp", "true_lnp", {
        title: "7d. True against expected LnP",
        xLabel: "Expected LnP",
        yLabel: "True LnP",
      }),
    ),
  ];
}

function cloudFigures(cloud) {
  const cloudPlot = (title, xLabel, field) =>
    xyPlot({
      title,
      xLabel,
      yLabel: "LnP",
      wholeX: true,
      series: [
        ["Samples", "samples", { ...look(6), shape: 0, radius: 1.5, opacity: 0.6 }],
        ["SMP", "smp", look(1)],
        ["Truth", "truth", look(2)],
        ["Expected", "expected", { ...look(7), shape: 3 }],
      ].map(([name, part, style]) => ({
        name,
        radius: 5,
        ...style,
        x: cloud[part][field],
        y: cloud[part].lnp,
      })),
    });
  const counts = cloud.count_probability
    .map((probability, k) => [cloud.first_count + k, probability])
    .filter(([, probability]) => probability > 0);
  const made = cloud.smp.mistakes[0];
  return [
    paragraph(
      `The SMP sequence has an average probability of ${number(cloud.smp.average_probability[0], 2)} and makes ` +
        `${made} mistakes. A sample makes ${number(cloud.expected.mistakes[0], 1)} (sd ${number(cloud.count_sd, 1)}), and ` +
        `${cloud.beat_smp < 0.001 ? "under 0.1%" : percent(cloud.beat_smp)} of samples make fewer than the SMP sequence (${PREDICTIONS}).`,
    ),
    plots(
      cloudPlot("8a. Seen from the SMP sequence", "Differences from the SMP sequence", "differences"),
      cloudPlot("8d. Seen from the truth", "Mistakes", "mistakes"),
      xyPlot({
        title: "Mistakes in a sample",
        xLabel: "Mistakes",
        yLabel: "Probability",
        wholeX: true,
        series: [
          {
            name: "Samples (exact)",
            ...look(6),
            shape: 0,
            line: true,
            radius: 1.5,
            x: counts.map(([k]) => k),
            y: counts.map(([, p]) => p),
          },
          { name: "SMP", ...look(1), radius: 5, x: [made], y: [0] },
        ],
      }),
    ),
  ];
}

export const modelFigures = (models, scheme) => [
  figure4(models),
  figure5(models),
  figure6(models, scheme),
  figure7(models),
];

export const sampleFigures = (cloud) =>
  about(
    html("div", {}, cloudFigures(cloud)),
    subject("model", MODEL),
    subject("sequence", DATA.names[cloud.sequence]),
  );
