// The page of esr matrix: its answer, the matrix beside its difference from another, and plots of the test.

import { DATA, largest } from "../common/data.js";
import { chooser, drawing, fill, GREY, html, pointAt, redraw, svg, svgText } from "../common/elements.js";
import { dotPlot, look, plots, xyPlot } from "../common/plot.js";
import { about, figure, subject } from "../common/saving.js";
import { stateOf, watch } from "../common/state.js";
import { counted, number, shorten } from "../common/text.js";
import { intervalOf, rowsIn } from "./findings.js";

const NEW_MATRIX = "new";
// Like residues are neighbours. The states of 3Di have no such order.
const RESIDUE_ORDER = "CSTAGPDEQNHRKMILVWYF";
const GRID = { cell: 22, left: 24, top: 26 };
const [PAPER, BLUE, ORANGE] = [
  [246, 247, 248],
  [0, 76, 130],
  [190, 80, 0],
];

const mixed = (colour, share) =>
  `rgb(${PAPER.map((from, i) => Math.round(from + (colour[i] - from) * Math.min(1, Math.max(0, share))))})`;
const significant = (value) => String(+value.toPrecision(3));
const sentencesIn = (name) => DATA.sections.find((section) => section.name === name)?.text ?? [];

// One matrix's values in a section, by pair or by state.
function valuesOf(section, matrix) {
  const rows = rowsIn(section).filter((row) => row.matrix === matrix);
  return new Map(rows.map((row) => [row.pair ?? row.state, row.value]));
}

const rateOf = (rates, a, b) => rates.get(a + b) ?? rates.get(b + a);

// The lower triangle, with a key in its empty half. `cell(a, b)` gives {value, tip}.
function triangle(title, cell, colour, key) {
  const letters = [...RESIDUE_ORDER];
  if (rowsIn("figures")[0].alphabet === "3di") letters.sort();
  const { cell: size, left, top } = GRID;
  const picture = drawing(left + 19 * size + 6, top + 19 * size + 22, title);
  const square = (x, y, value, attributes) =>
    svg("rect", { x, y, width: size - 1, height: size - 1, fill: colour(value), ...attributes });
  const marks = letters.flatMap((a, row) =>
    letters.slice(0, row).map((b, column) => {
      const [x, y] = [left + column * size, top + (row - 1) * size];
      const { value, tip } = cell(a, b);
      picture.append(square(x, y, value, { class: "cell", "data-pair": a + b }));
      return { x: x + size / 2, y: y + size / 2, reachX: 4, reachY: 4, tip: () => `${a} and ${b}\n${tip}` };
    }),
  );
  const centred = { "text-anchor": "middle" };
  fill(picture, {}, [
    svgText(2, 14, title, { "font-size": 12.5, "font-weight": "bold" }),
    letters.slice(1).map((letter, row) => svgText(left - 10, top + row * size + 15, letter, centred)),
    letters
      .slice(0, -1)
      .map((letter, at) => svgText(left + at * size + 10, top + 19 * size + 13, letter, centred)),
    key.map(([value, text], row) => [
      square(left + 14 * size, top + row * size, value),
      svgText(left + 15 * size + 4, top + row * size + 15, text, { fill: GREY }),
    ]),
  ]);
  pointAt(picture, marks);
  return picture;
}

function ratesPicture() {
  const [rates, frequencies] = ["exchangeabilities", "frequencies"].map((name) => valuesOf(name, NEW_MATRIX));
  const { substitutions } = rowsIn("figures")[0];
  const cell = (a, b) => {
    const value = rateOf(rates, a, b);
    const expected = 2 * substitutions * value * frequencies.get(a) * frequencies.get(b);
    return { value, tip: `${significant(value)}\nabout ${counted(Math.round(expected), "substitution")}` };
  };
  const key = [10, 3, 1, 0.3, 0.1, 0.03].map((value) => [value, String(value)]);
  return figure(
    triangle("Exchangeabilities", cell, (value) => mixed(BLUE, Math.log(value / 0.03) / Math.log(500)), key),
    "At one substitution per unit length, on a logarithmic scale.",
  );
}

function differencePicture(other) {
  const [own, theirs] = [NEW_MATRIX, other].map((name) => valuesOf("exchangeabilities", name));
  const cell = (a, b) => {
    const [x, y] = [own, theirs].map((rates) => rateOf(rates, a, b));
    return { value: (x - y) / (x + y), tip: `new: ${significant(x)}\n${other}: ${significant(y)}` };
  };
  const key = [9, 3, 1.5, 1, 1 / 1.5, 1 / 3, 1 / 9].map((ratio) => [
    (ratio - 1) / (ratio + 1),
    ratio === 1 ? "the same" : ratio > 1 ? `× ${ratio}` : `÷ ${significant(1 / ratio)}`,
  ]);
  const colour = (value) => mixed(value > 0 ? ORANGE : BLUE, Math.abs(value));
  return figure(
    triangle(`Difference from ${shorten(other, 40)}`, cell, colour, key),
    "(new − other) / (new + other). Orange exchanges are faster in the new matrix, and blue ones slower.",
  );
}

function againstOther(section, title, other, scale, unit) {
  const [own, theirs] = [NEW_MATRIX, other].map((name) => valuesOf(section, name));
  const names = [...own.keys()];
  const scaled = (values) => names.map((name) => scale(values.get(name)));
  return xyPlot({
    title,
    xLabel: `${shorten(other, 24)}${unit}`,
    yLabel: `New${unit}`,
    series: [
      {
        ...look(3),
        x: scaled(theirs),
        y: scaled(own),
        opacity: 0.7,
        tip: (i) => [...names[i]].join(" and "),
      },
    ],
    diagonal: true,
    caption: "On the dashed line the two matrices agree.",
  });
}

function matrixPictures() {
  const others = rowsIn("similar").map(({ matrix }) => matrix);
  const start = others.find((name) => name === rowsIn("figures")[0].start) ?? others[0];
  const holder = html("div");
  watch(["other"], () => {
    const other = others.includes(stateOf("other")) ? stateOf("other") : start;
    const logarithm = (value) => Math.log10(Math.max(value, 1e-4));
    const compared = (element) => about(element, subject("beside", other));
    redraw(
      holder,
      html("div", { class: "halves triangles" }, ratesPicture(), compared(differencePicture(other))),
      compared(
        plots(
          againstOther("exchangeabilities", "Exchangeabilities", other, logarithm, ", log10"),
          againstOther("frequencies", "Frequencies", other, (value) => value, ""),
        ),
      ),
    );
  });
  const options = others.map((name) => [name, name]);
  return html(
    "section",
    { id: "matrix" },
    html("h2", {}, "The matrix"),
    html("div", { class: "controls" }, chooser("other", "Compare with", options, start)),
    holder,
  );
}

export function matrixAnswer() {
  const [estimate, test] = ["rounds", "test"].map(sentencesIn);
  const tested = test.length > 0;
  return {
    heading: "A matrix from many families",
    question: tested ? "Does the new matrix suit other families best?" : "Which matrix suits these families?",
    answer: tested ? test[0] : estimate[0],
    details: [
      ...sentencesIn("warnings"),
      ...(tested
        ? [...test.slice(1), ...estimate]
        : [
            ...estimate.slice(1),
            "A matrix always gains on the families that it came from. --test scores it on others.",
          ]),
    ],
    pictures: matrixPictures(),
    terms: [
      ["Exchangeability", "The rate from one letter to another, over the frequency of the second."],
      ["lnL", "The log-likelihood, with each family's lengths and rates fitted to the matrix."],
      ["Round", "A tree and a rate model for each family, and then the best matrix for those."],
      tested && [
        "Held-out LnP",
        "The sum of ln p over a tenth of the residues, which neither the tree search nor the fit has seen.",
      ],
      tested && [
        "s.e.",
        "The standard error of a difference in total, from the families' paired differences.",
      ],
    ].filter(Boolean),
  };
}

export function matrixPlots() {
  const rounds = rowsIn("rounds");
  const first = rounds[0].first_log_likelihood;
  const climb = xyPlot({
    title: "The estimate, by round",
    xLabel: "Rounds",
    yLabel: "Gain in lnL",
    series: [
      {
        ...look(3),
        x: [0, ...rounds.map(({ round }) => round)],
        y: [0, ...rounds.map((row) => row.log_likelihood - first)],
        line: true,
      },
    ],
    wholeX: true,
    caption: "On the families that the matrix came from.",
  });
  if (!DATA.rows.test) return [climb];
  const rows = rowsIn("test").slice(0, 10);
  const mark = (row) => ({ name: row.matrix, ...look(row.matrix === NEW_MATRIX ? 5 : 3) });
  const leads = (title, field) => {
    const rivals = rows.filter(({ matrix }) => matrix !== NEW_MATRIX);
    return dotPlot({
      title,
      label: "Lead of the new matrix",
      rows: rivals.map((row) => ({ ...mark(row), value: row[field], interval: intervalOf(row, field) })),
      decimals: largest(rivals.map((row) => Math.abs(row[field]))) < 100 ? 1 : 0,
      level: 0,
      caption:
        "Right of the dashed line, the new matrix is better. Bars are 95% intervals over the families.",
    });
  };
  const total = number(rowsIn("figures")[0].test_families);
  return [
    leads("lnL of the test families", "lead"),
    leads("LnP of held-out residues", "held_out_lead"),
    dotPlot({
      title: "Families that choose each",
      label: "Test families",
      rows: rows.map((row) => ({ ...mark(row), value: row.families })),
      caption: `Each of the ${total} chooses the matrix with its highest lnL.`,
    }),
    climb,
  ];
}
