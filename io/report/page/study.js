// The page of a study against a known truth: its plots, then each section that has a title.

const rowsIn = (name) => rowsOf(DATA.rows[name]);
const METHOD_LOOKS = [3, 1, 2, 4, 5, 6, 7, 0];
const lookOf = (index) => look(METHOD_LOOKS[index % METHOD_LOOKS.length]);

// One series for each value of `group`.
function seriesOf(rows, group, x, y, options = {}) {
  return [...new Set(rows.map(group))].map((name, index) => {
    const own = rows.filter((row) => group(row) === name);
    return {
      name,
      ...lookOf(index),
      x: own.map((row) => row[x]),
      y: own.map((row) => row[y]),
      tip: (i) => own[i].node ?? own[i].tip ?? own[i].sequence,
      ...options,
    };
  });
}

function dots(title, label, rows, name, value, decimals, caption) {
  const marks = rows.map((row, index) => ({ name: row[name], ...lookOf(index), value: row[value] }));
  return dotPlot({ title, label, rows: marks, decimals, caption });
}

function calibration(section, title) {
  return xyPlot({
    title,
    xLabel: "probability of the SMP residue",
    yLabel: "fraction correct",
    series: seriesOf(rowsIn(section), (row) => row.series, "average_probability", "fraction_correct", {
      line: true,
    }),
    diagonal: true,
    caption: "Residues in ten bins of probability. Below the dashed line a model is overconfident.",
  });
}

function simulatePlots() {
  const ancestors = rowsIn("nodes").filter(({ kind }) => kind === "ancestor");
  const byAncestor = (title, x, xLabel, y, yLabel) =>
    xyPlot({
      title,
      xLabel,
      yLabel,
      series: seriesOf(ancestors, (row) => row.model, x, y, { opacity: 0.7 }),
      diagonal: true,
      caption: "Each mark is one ancestor, as a mean over the replicates.",
    });
  const byModel = (title, label, value, decimals) =>
    dots(title, label, rowsIn("ancestors"), "model", value, decimals, "Over all ancestors.");
  return [
    byAncestor("1a. Correct against expected", "average_probability", "average probability", "fraction_correct", "fraction correct"),
    byModel("1b. Average probability", "of the SMP residues", "average_probability", 4),
    byModel("1c. LnP of the SMP sequences", "LnP", "smp_lnp", 0),
    byModel("1d. LnP of the true sequences", "LnP", "true_lnp", 0),
    byModel("1e. Expected LnP", "eLnP", "expected_lnp", 0),
    byAncestor("1f. True against expected LnP", "expected_lnp", "eLnP", "true_lnp", "LnP of the true sequence"),
    calibration("calibration", "Calibration of the ancestors"),
    calibration("tip_calibration", "Calibration of the tips"),
  ];
}

function knownPlots() {
  return [
    dots("Mistakes by method", "mistakes", rowsIn("methods"), "method", "mistakes", 1, "Over all known ancestors."),
    xyPlot({
      title: "Mistakes against expected",
      xLabel: "expected mistakes",
      yLabel: "mistakes",
      series: seriesOf(rowsIn("nodes"), () => "marginal", "expected_mistakes", "marginal"),
      diagonal: true,
      caption: "Each mark is one ancestor.",
    }),
    calibration("calibration", "Calibration of the ancestors"),
  ];
}

function accuracyPlots() {
  return [
    dots("Accuracy with all tips", "probability", rowsIn("methods"), "method", "accuracy", 4, "The table gives each one's basis."),
    DATA.rows.curve &&
      xyPlot({
        title: "Accuracy against the number of tips",
        xLabel: "tips",
        yLabel: "accuracy",
        series: seriesOf(rowsIn("curve"), (row) => `${row.method}, ${row.search}`, "k", "accuracy", { line: true }),
        wholeX: true,
        caption: "Point at a mark for the tip that it adds.",
      }),
  ];
}

function stabilityPlots() {
  if (DATA.rows.sequences) {
    const rows = rowsIn("sequences").map((row, index) => ({ ...row, place: index + 1 }));
    return [
      xyPlot({
        title: "Free energy of folding",
        xLabel: "sequence",
        yLabel: "kcal/mol",
        series: seriesOf(rows, (row) => row.file.split("/").at(-1), "place", "free_energy"),
        wholeX: true,
        caption: "Lower is more stable.",
      }),
    ];
  }
  const methods = rowsIn("methods");
  const caption = "Over all ancestors and replicates.";
  return [
    dots("Accuracy", "fraction correct", methods, "method", "accuracy", 3, caption),
    dots("Bias in stability", "too stable by, kcal/mol", methods, "method", "overestimate", 2, caption),
    xyPlot({
      title: "Bias against accuracy",
      xLabel: "fraction correct",
      yLabel: "too stable by, kcal/mol",
      series: seriesOf(rowsIn("nodes"), (row) => row.method, "accuracy", "overestimate"),
      level: 0,
      caption: "Each mark is one ancestor, as a mean over the replicates.",
    }),
  ];
}

function sectionPart({ name, title, text, columns }) {
  const cell = ({ field, decimals }) => (row) =>
    typeof row[field] === "string" ? row[field] : number(row[field], decimals);
  return html(
    "section",
    { id: `table-${name}` },
    html("h2", {}, title),
    text.map((sentence) => html("p", {}, sentence)),
    columns.length ? table(rowsIn(name), columns.map((column) => [column.heading, cell(column)])) : null,
  );
}

const PLOTS = { simulate: simulatePlots, known: knownPlots, accuracy: accuracyPlots, stability: stabilityPlots };
const figures = PLOTS[DATA.study]().filter(Boolean);
document
  .getElementById("findings")
  .append(
    html("section", { id: "plots" }, html("h2", {}, "Plots"), html("div", { class: `plots of-${figures.length}` }, figures)),
    ...DATA.sections.map(sectionPart),
  );
