// The models side by side: their table, and the plots under the chosen scheme.

import { DATA, rowsOf, smallest } from "../common/data.js";
import { chooser, html, paragraph, redraw, warning } from "../common/elements.js";
import { look } from "../common/plot.js";
import { about, subject } from "../common/saving.js";
import { watch } from "../common/state.js";
import { numberColumn, percentColumn, table, textColumn } from "../common/table.js";
import { listed } from "../common/text.js";
import { calibrationFigures, modelFigures, sampleFigures } from "./figures.js";
import { residues } from "./nodes.js";

const part = (selector) => document.querySelector(selector);

// The ranked models come first. The others have only their fits, which are to all the data. A posterior has none.
function modelTable() {
  const fitted = DATA.models.filter((model) => "aic" in model);
  const ranked = rowsOf(DATA.verdict).map((row) => {
    const fit = DATA.models.find(({ label }) => label === row.model);
    return { ...row, fit, total: fit.schemes[row.scheme].total };
  });
  const others = fitted.filter((fit) => !ranked.some((row) => row.fit === fit));
  const behind = (field) => (row) =>
    field in row.fit ? row.fit[field] - smallest(fitted.map((fit) => fit[field])) : null;
  const ifBehind = (field) => (row) => (row === ranked[0] ? null : row[field]);
  const soFar = DATA.partial ? " so far" : "";
  const standing = {
    best: ranked.length > 1 ? `best${soFar}` : "not compared",
    tied: ranked[0]?.standing === "best" ? `tied with the best${soFar}` : "too few columns to tell",
    worse: `worse${soFar}`,
  };
  return table(
    "model-table",
    [...ranked, ...others.map((fit) => ({ model: fit.label, fit }))],
    [
      textColumn("Model", (row) => row.model),
      textColumn("Standing", (row) => standing[row.standing] ?? "not ranked"),
      numberColumn("Sites compared", (row) => row.residues),
      numberColumn(`True LnP${ranked.length > 0 ? ` (${ranked[0].scheme})` : ""}`, (row) => row.true_lnp, 1),
      numberColumn("Difference", ifBehind("difference"), 1),
      numberColumn("Its standard error", ifBehind("standard_error"), 1),
      percentColumn("Correct", (row) => row.total?.fraction_correct, 2),
      percentColumn("Average probability", (row) => row.total?.average_probability, 2),
      numberColumn("Log-likelihood", (row) => row.fit.log_likelihood, 1),
      numberColumn("Parameters", (row) => row.fit.free_parameters),
      numberColumn("ΔAIC", behind("aic"), 1),
      numberColumn("ΔBIC", behind("bic"), 1),
    ],
  );
}

function partTable() {
  const ifBehind = (field) => (row) => (row.standing === "best" ? null : row[field]);
  return table("part-table", rowsOf(DATA.parts), [
    textColumn("Part", (row) => row.part),
    textColumn("Letters", (row) => (row.alphabet === "3di" ? "3Di states" : "amino acids")),
    textColumn("Model", (row) => row.model),
    textColumn("Standing", (row) => row.standing),
    numberColumn("Sites compared", (row) => row.residues),
    numberColumn("True LnP", (row) => row.true_lnp, 1),
    numberColumn("Difference", ifBehind("difference"), 1),
    numberColumn("Its standard error", ifBehind("standard_error"), 1),
    percentColumn("Correct", (row) => row.fraction_correct, 2),
    percentColumn("Average probability", (row) => row.average_probability, 2),
  ]);
}

function showScheme() {
  const scheme = part("#scheme")?.value ?? DATA.verdict.scheme[0];
  const models = DATA.models
    .map((model, index) => ({
      name: model.label,
      ...look(DATA.models.length > 3 ? index : [3, 1, 2][index]),
      results: model.schemes[scheme],
    }))
    .filter(({ results }) => results);
  const covered = `the ${residues(models[0].results.total.residues)} predicted by ${models.length > 1 ? "each of " : ""}${listed(models.map(({ name }) => name))}`;
  const subjects = [
    subject("scheme", scheme),
    ...(DATA.partial ? [{ text: `only ${covered}`, name: "partial" }] : []),
  ];
  const covering = (figures) =>
    about(html("div", {}, DATA.partial && warning(`The plots cover only ${covered}.`), figures), ...subjects);
  redraw(part("#calibration .body"), covering(calibrationFigures(models)));
  redraw(part("#paper .body"), covering(modelFigures(models, scheme)));
}

function showSamples(place) {
  const names = DATA.clouds.map(({ sequence }) => DATA.names[sequence]);
  const menu = chooser(
    "example",
    "Sequence",
    names.map((name) => [name, name]),
    names[Math.floor((names.length - 1) / 2)],
  );
  const body = html("div");
  place.append(
    html("h3", {}, "Figure 8. Can a sampled sequence beat the most probable one?"),
    html("div", { class: "controls" }, menu),
    body,
  );
  watch(["example"], () => redraw(body, sampleFigures(DATA.clouds[part("#example").selectedIndex])));
}

function weightsTable() {
  return table("weights-table", rowsOf(DATA.weights), [
    textColumn("Model", (row) => row.model),
    numberColumn("Samples", (row) => row.samples),
    numberColumn("Runs", (row) => row.runs),
    textColumn("Runs agreed", (row) => row.runs_agreed),
    numberColumn("Flagged cells", (row) => row.flagged),
    numberColumn("Lowered by a chain", (row) => row.lowered),
    numberColumn("Their change in LnP", (row) => row.lnp_shift, 1),
  ]);
}

export function showModels() {
  part("#models .body").append(modelTable());
  if (DATA.weights) part("#models .body").append(html("h3", {}, "Posterior samples"), weightsTable());
  if (DATA.parts) part("#models .body").append(html("h3", {}, "Part by part"), partTable());
  if (!DATA.verdict) {
    for (const section of ["calibration", "paper"])
      part(`#${section} .body`).append(paragraph("The run has not got this far yet."));
    return;
  }
  const schemes = new Set([
    DATA.verdict.scheme[0],
    ...DATA.models.flatMap((model) => Object.keys(model.schemes)),
  ]);
  if (schemes.size > 1)
    part("#calibration .controls").append(
      chooser(
        "scheme",
        "Scheme for the plots below",
        [...schemes].map((name) => [name, name]),
      ),
    );
  watch(["scheme"], showScheme);
  if (DATA.clouds.length > 0) showSamples(part("#paper"));
}
