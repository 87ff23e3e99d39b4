// The page of esr long-branch. Figures' numbers are those of Mar, Harlow and Ragan (2005).

import { DATA, largest } from "../common/data.js";
import {
  chooser,
  drawing,
  fill,
  GREY,
  html,
  INK,
  note,
  pointAt,
  redraw,
  svg,
  svgText,
} from "../common/elements.js";
import { look, plots, rule, xyPlot } from "../common/plot.js";
import { figure } from "../common/saving.js";
import { stateOf, watch } from "../common/state.js";
import { intervalOf, rowsIn, shareInterval } from "./findings.js";

const TREE_METHODS = {
  ml: { name: "ML", ...look(3) },
  bootstrap: { name: "Bootstrap consensus", ...look(6) },
  "bayes-one-rate": { name: "Bayes, one rate", ...look(5) },
  "bayes-uniform": { name: "Bayes, uniform", ...look(2) },
  "bayes-exponential": { name: "Bayes, exponential", ...look(4) },
};
const TREE_MEASURES = { robinson_foulds: "RF distance", spr: "SPR distance" };
// The figure with Robinson-Foulds distances. The next has SPR distances.
const PAPER_FIGURES = {
  "JTT, one long branch": 2,
  "JTT, two long branches": 4,
  "mtMAM, one long branch": 7,
  "mtMAM, two long branches": 9,
};
// The right trees come first. The rest darken with the distance, so their order shows without colour.
const DISTANCE_SHADES = ["#cfe3f2", "#fdd49e", "#fc8d59", "#d7301f", "#7f0000"];
const WILSON_BARS = "Lines are 95% intervals for the share.";

const distinctIn = (rows, field) => [...new Set(rows.map((row) => row[field]))];
const rowsMatching = (rows, wanted) =>
  rows.filter((row) => Object.entries(wanted).every(([field, value]) => row[field] === value));
const caseTitle = (text) => (text.startsWith("mt") ? text : text[0].toUpperCase() + text.slice(1));

// Shares of trees against the ratio, with the methods side by side.
function sharePlot(name, field, yLabel) {
  const rows = rowsMatching(rowsIn("cells"), { case: name });
  const [methods, ratios] = [distinctIn(rows, "method"), distinctIn(rows, "ratio")];
  return xyPlot({
    title: caseTitle(name),
    xLabel: "Ratio of the long branches",
    yLabel,
    yRange: [0, 1],
    xRange: ratios.length === 1 ? [0.9 * ratios[0], 1.1 * ratios[0]] : [],
    series: methods.map((method, index) => {
      const own = rowsMatching(rows, { method });
      return {
        ...TREE_METHODS[method],
        x: own.map(({ ratio }) => ratio),
        shift: 2.5 * (index - (methods.length - 1) / 2),
        y: own.map((row) => row[field] / row.trees),
        intervals: own.map((row) => shareInterval(row[field] / row.trees, row.trees)),
        tip: (i) => `${own[i][field]} of ${own[i].trees}`,
        line: true,
      };
    }),
    caption: `${WILSON_BARS} The methods are set slightly apart.`,
  });
}

function supportPlot(name) {
  const rows = rowsMatching(rowsIn("support"), { case: name });
  const withinOne = (interval) => interval?.map((end) => Math.min(1, Math.max(0, end)));
  return (
    rows.length > 0 &&
    xyPlot({
      title: `Support: ${name}`,
      xLabel: "Bootstrap proportion",
      yLabel: "Posterior probability",
      xRange: [0.9, 1],
      diagonal: true,
      series: distinctIn(rows, "method").map((method) => {
        const own = rowsMatching(rows, { method });
        return {
          ...TREE_METHODS[method],
          x: own.map((row) => row.bootstrap),
          y: own.map((row) => row.posterior),
          intervals: own.map((row) => withinOne(intervalOf(row, "posterior"))),
          tip: (i) => `Ratio ${own[i].ratio}, right trees: ${own[i].trees}`,
        };
      }),
      caption:
        `${name in PAPER_FIGURES ? "As the paper's figure 6. " : ""}Each mark is one ratio: the mean support of the true branches, where both methods are right. ` +
        "Above the dashed line, the posterior is the more generous. Lines are its 95% intervals.",
    })
  );
}

// A bar for each ratio, divided by the distance from the true tree. `shadeOf` gives a distance's shade.
function distanceBars(title, rows, shadeOf, legend) {
  const [left, right, top, bottom] = [44, 312, 26, 196];
  const { replicates } = rowsIn("figures")[0];
  const ratios = distinctIn(rows, "ratio");
  const slot = (right - left) / ratios.length;
  const half = Math.min(0.38 * slot, 24);
  const up = (trees) => bottom - ((bottom - top) * trees) / replicates;
  const picture = fill(drawing(320, 252, title), {}, [
    svgText(2, 14, title, { "font-size": 12.5, "font-weight": "bold" }),
    [...new Set([0, Math.round(replicates / 2), replicates])].map((trees) => [
      rule(left, up(trees), right, up(trees)),
      svgText(left - 5, up(trees) + 4, trees, { "text-anchor": "end", fill: GREY }),
    ]),
    svgText(-(top + bottom) / 2, 11, "Trees", { transform: "rotate(-90)", "text-anchor": "middle" }),
    svgText((left + right) / 2, bottom + 30, "Ratio of the long branches", { "text-anchor": "middle" }),
    legend.map((text, index) => [
      svg("rect", { x: 12 + 60 * index, y: 236, width: 10, height: 10, fill: DISTANCE_SHADES[index] }),
      svgText(26 + 60 * index, 245, text),
    ]),
  ]);
  const marks = ratios.flatMap((ratio, index) => {
    const x = left + slot * (index + 0.5);
    const own = rowsMatching(rows, { ratio });
    let below = 0;
    const parts = own.map(({ distance, trees }) => {
      const [from, to] = [up(below), up((below += trees))];
      picture.append(
        svg("rect", {
          class: "trees",
          x: x - half,
          y: to,
          width: 2 * half,
          height: from - to,
          fill: DISTANCE_SHADES[shadeOf(distance)],
        }),
      );
      const tip = () => `Ratio ${ratio}: ${trees} of ${replicates} at distance ${distance}`;
      return { x, y: (from + to) / 2, reachX: half, reachY: (from - to) / 2, tip };
    });
    const share = (own.find(({ distance }) => distance === 0)?.trees ?? 0) / replicates;
    const [low, high] = shareInterval(share, replicates).map((end) => up(end * replicates));
    fill(picture, {}, [
      svg("path", {
        class: "interval",
        d: `M${x - 3},${low}h6m-3,0V${high}m-3,0h6`,
        stroke: INK,
        fill: "none",
      }),
      svgText(x, bottom + 14, ratio, { "text-anchor": "middle", fill: GREY }),
    ]);
    return parts;
  });
  pointAt(picture, marks);
  return figure(picture, "Lines are 95% intervals for the right trees.");
}

// One of the paper's figures: a panel for each method.
function distancePanels(name, measure) {
  const rows = rowsMatching(rowsIn("distances"), { case: name, measure });
  const unit = measure === "spr" ? 1 : 2;
  const most = largest(rows.map(({ distance }) => distance));
  const width = unit * Math.max(1, Math.ceil(most / unit / (DISTANCE_SHADES.length - 1)));
  const legend = Array.from({ length: Math.ceil(most / width) + 1 }, (_, shade) =>
    shade === 0
      ? "0: right"
      : width === unit
        ? `${shade * width}`
        : `${(shade - 1) * width + unit}–${shade * width}`,
  );
  return distinctIn(rows, "method").map((method) =>
    distanceBars(
      `${TREE_METHODS[method].name}: ${TREE_MEASURES[measure]}`,
      rowsMatching(rows, { method }),
      (distance) => Math.ceil(distance / width),
      legend,
    ),
  );
}

function distancesPart() {
  const views = distinctIn(rowsIn("cells"), "case").flatMap((name) =>
    Object.keys(TREE_MEASURES).map((measure, index) => {
      const number = name in PAPER_FIGURES ? `Fig. ${PAPER_FIGURES[name] + index}. ` : "";
      return { name, measure, text: `${number}${caseTitle(name)}: ${TREE_MEASURES[measure]}` };
    }),
  );
  const panels = html("div");
  const menu = chooser(
    "distance-view",
    "Show",
    views.map(({ text }, index) => [`${index}`, text]),
  );
  watch(["distance-view"], () => {
    const { name, measure } = views[Number(stateOf("distance-view"))] ?? views[0];
    redraw(panels, plots(...distancePanels(name, measure)));
  });
  return html(
    "section",
    { id: "distances" },
    html("h2", {}, "How far the trees are from the truth"),
    note(menu),
    panels,
  );
}

export function longBranchAnswer() {
  const { tree, bootstraps, runs, samples, model } = rowsIn("figures")[0];
  const [answer, ...details] = DATA.sections.find(({ name }) => name === "answer").text;
  const methods = distinctIn(rowsIn("cells"), "method");
  const chains = `The consensus of ${runs} × ${samples} sampled trees`;
  const meanings = {
    ml: `The tree of maximum likelihood, under ${model}.`,
    bootstrap: `The consensus of such trees from ${bootstraps} resampled alignments.`,
    "bayes-one-rate": `${chains}, with one rate for all sites, and lengths uniform from 0 to 10.`,
    "bayes-uniform": `${chains}, with the fitted rates, and lengths uniform from 0 to 10.`,
    "bayes-exponential": `${chains}, with the fitted rates, and exponential lengths.`,
  };
  return {
    heading: "Trees with long branches",
    question:
      tree === "own"
        ? "Can the long branches of this tree be trusted?"
        : "How long can branches grow before a method loses the true tree?",
    answer,
    details,
    pictures: distancesPart(),
    terms: [
      ["Ratio", "The factor by which the long branches were lengthened."],
      ...methods.map((method) => [`${TREE_METHODS[method].name} (${method})`, meanings[method]]),
      ["Right", "The whole unrooted tree is the true one."],
      ["In place", "Each long branch meets the same branches as in the true tree."],
      ["Attracted", "Two long branches meet, and in the true tree they do not."],
      ["Misleading", "A wrong branch has a support of 95% or more."],
      ["Robinson-Foulds, or RF", "The branches that one tree has and the other lacks, counted in both."],
      ["SPR", "The fewest moves of a subtree that turn one tree into the other: the paper's edit distance."],
      ["ASDSF", "The mean standard deviation of a branch's frequency between runs. Near 0, they agree."],
    ],
  };
}

export function longBranchPlots() {
  const names = distinctIn(rowsIn("cells"), "case");
  const own = rowsIn("figures")[0].tree === "own";
  return [
    ...names.map((name, index) =>
      !own
        ? sharePlot(name, "right", "Share of right trees")
        : index === 0
          ? sharePlot(name, "in_place", "Share with the long branches in place")
          : sharePlot(name, "attracted", "Share that join them"),
    ),
    ...names.map(supportPlot),
  ];
}
