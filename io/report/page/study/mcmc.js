// The page of esr mcmc: whether the runs agree, their traces and splits, and the consensus tree.

import { DATA, largest } from "../common/data.js";
import { drawing, fill, GREY, html, INK, svg, svgText } from "../common/elements.js";
import { look, rule, xyPlot } from "../common/plot.js";
import { figure } from "../common/saving.js";
import { counted, listed, number, shorten } from "../common/text.js";
import { rowsIn } from "./findings.js";

const CONSENSUS = { row: 15, left: 34, top: 30, width: 760 };
const RUN_LOOKS = [3, 1, 2, 4, 5, 6, 7];
const QUANTITY_NAMES = { LnL: "Log-likelihood", TL: "Tree length" };

const runLook = (run) => look(RUN_LOOKS[(run - 1) % RUN_LOOKS.length]);
const runNumbers = () => Array.from({ length: rowsIn("figures")[0].runs }, (_, index) => index + 1);
const textOf = (name) => DATA.sections.find((section) => section.name === name).text;
// The ASDSF is checked only where it can say something.
const comparesSplits = () => rowsIn("checks").length > 0;

// The nodes are in postorder, so children are placed before their parents, and after them in reverse.
function placedNodes() {
  const nodes = rowsIn("nodes").map((node) => ({ ...node, depth: 0, rows: [] }));
  let tips = 0;
  for (const node of nodes) {
    node.row = node.rows.length === 0 ? tips++ : (node.rows[0] + node.rows.at(-1)) / 2;
    nodes[node.parent]?.rows.push(node.row);
  }
  for (const node of nodes.slice(0, -1).reverse()) node.depth = nodes[node.parent].depth + node.length;
  return nodes;
}

function consensusPicture() {
  const nodes = placedNodes();
  const tips = nodes.filter(({ rows }) => rows.length === 0);
  const { row, left, top, width } = CONSENSUS;
  const deepest = largest(tips.map(({ depth }) => depth));
  const x = (depth) => +(left + (width * depth) / deepest).toFixed(1);
  const y = (place) => top + row * (place + 0.5);
  const right = largest(tips.map(({ depth, name }) => x(depth) + 7.6 * [...name].length));
  const scale = 10 ** Math.floor(Math.log10(deepest / 2));
  const bottom = y(tips.length + 0.5);
  const lines = nodes.map(({ depth, length, row: place, rows }) => {
    const stem = length === null ? "" : `M${x(depth - length)},${y(place)}H${x(depth)}`;
    return rows.length === 0 ? stem : `${stem}M${x(depth)},${y(rows[0])}V${y(rows.at(-1))}`;
  });
  const picture = fill(drawing(Math.ceil(right) + 10, bottom + 12, "Consensus tree"), {}, [
    svgText(2, 14, "Consensus tree", { "font-size": 12.5, "font-weight": "bold" }),
    svg("path", { d: lines.join(""), fill: "none", stroke: GREY, "stroke-linecap": "square" }),
    tips.map((tip) => svgText(x(tip.depth) + 4, y(tip.row) + 4, tip.name, { class: "tip" })),
    nodes
      .filter(({ probability }) => probability !== null)
      .map(({ depth, row: place, probability }) =>
        // Rounded down, so that 0.948 does not pass for 0.95.
        svgText(x(depth) + 3, y(place) + 3, number(Math.floor(100 * probability + 1e-9) / 100, 2), {
          class: "support",
          "font-size": 9,
          fill: probability >= 0.95 ? INK : runLook(5).colour,
          stroke: "#fff",
          "stroke-width": 2.5,
          "paint-order": "stroke",
        }),
      ),
    rule(left, bottom, x(scale), bottom, { stroke: INK }),
    svgText(
      x(scale) + 6,
      bottom + 4,
      `${+scale.toPrecision(1)} substitution${scale === 1 ? "" : "s"} per site`,
    ),
  ]);
  return figure(
    picture,
    "Branches have their median lengths. The number at a node is the probability of the branch to its left, rounded down, and is orange below 0.95. " +
      "The tree is unrooted, and only drawn from its midpoint.",
    { pane: "consensus-pane" },
  );
}

function tracePlot(quantity) {
  const rows = rowsIn("traces");
  const line = (run, kept, style) => {
    const own = rows.filter((row) => row.run === run && row.kept === kept);
    const [x, y] = ["generation", quantity].map((field) => own.map((row) => row[field]));
    return { ...style, x, y, line: true, radius: 0 };
  };
  const { ess, r_hat: rHat } = rowsIn("parameters").find(({ parameter }) => parameter === quantity);
  return xyPlot({
    title: `Trace of ${quantity}`,
    xLabel: "Generation",
    yLabel: QUANTITY_NAMES[quantity] ?? quantity,
    series: runNumbers().flatMap((run) => [
      line(run, 0, { colour: "#c5cbd0" }),
      line(run, 1, { name: `run ${run}`, ...runLook(run) }),
    ]),
    wholeX: true,
    caption: `ESS ${number(ess)}, R-hat ${number(rHat, 3)}. The burn-in is grey, and the tuning is left out.`,
  });
}

function splitPlot() {
  const splits = rowsIn("splits");
  const names = new Map(rowsIn("nodes").map(({ sequence, name }) => [sequence, name]));
  const smallerSide = ({ split }) => {
    const sides = ["*", "."].map((mark) => [...split].flatMap((own, row) => (own === mark ? row : [])));
    const side = sides[0].length <= sides[1].length ? sides[0] : sides[1];
    const some = side.slice(0, 5).map((row) => shorten(names.get(row), 30));
    return listed(side.length > some.length ? [...some, `${side.length - some.length} more`] : some);
  };
  const others = runNumbers().slice(1);
  return xyPlot({
    title: "Splits in each run",
    xLabel: "Frequency in run 1",
    yLabel: others.length === 1 ? "Frequency in run 2" : "Frequency in another run",
    series: others.map((run) => ({
      name: others.length > 1 && `run ${run}`,
      ...runLook(run - 1),
      x: splits.map((split) => split.run_1),
      y: splits.map((split) => split[`run_${run}`]),
      opacity: 0.6,
      tip: (i) => smallerSide(splits[i]),
    })),
    xRange: [0, 1],
    diagonal: true,
    caption: `${counted(splits.length, "split")} in a tenth of some run's trees. On the dashed line the runs agree. Point at a mark for its sequences.`,
  });
}

function asdsfPlot() {
  const [x, y] = ["generation", "asdsf"].map((field) => DATA.rows.checks[field]);
  return xyPlot({
    title: "Agreement over time",
    xLabel: "Generation",
    yLabel: "ASDSF",
    series: [{ ...runLook(1), x, y, line: true }],
    level: 0.01,
    yRange: [0],
    wholeX: true,
    caption: "Each mark is one check, after its own burn-in. The dashed line is the aim.",
  });
}

export function mcmcPlots() {
  const traced = rowsIn("parameters").filter(({ parameter }) => parameter in DATA.rows.traces);
  return [
    ...(comparesSplits() ? [splitPlot(), asdsfPlot()] : []),
    ...traced.map(({ parameter }) => tracePlot(parameter)),
  ];
}

export function mcmcAnswer() {
  const [answer, ...advice] = textOf("convergence");
  const tests = rowsIn("convergence").map(({ test, of, value, aim }) => {
    const shown = number(value, test.endsWith("ESS") ? 0 : 4);
    return `The ${test}, of ${of}, is ${shown}; the aim is ${aim}.`;
  });
  return {
    heading: "Bayesian trees",
    question: "Have the runs converged, and which branches are probable?",
    answer,
    details: [...tests, ...advice, ...textOf("trees")],
    pictures: html("section", { id: "consensus" }, html("h2", {}, "Consensus"), consensusPicture()),
    terms: [
      ["Split", "The two groups of sequences that a branch parts."],
      [
        "Probability",
        "The share of the samples that have a split. It takes the model and the priors as true.",
      ],
      [
        "ASDSF",
        "The average standard deviation of split frequencies between runs. It is 0 where they agree exactly.",
      ],
      ["ESS", "The effective sample size: how many independent samples would tell as much as these."],
      [
        "R-hat",
        "The spread of all samples over that within half a run. It is near 1 once the runs have mixed.",
      ],
      ["Burn-in", "Each run's first samples, which may still depend on its start, and are left out."],
      ["LnL, TL", "The log-likelihood, and the sum of the tree's branch lengths."],
    ],
  };
}
