import { largest, smallest } from "./data.js";
import { drawing, fill, GREY, html, pointAt, svg, svgText } from "./elements.js";
import { figure } from "./saving.js";
import { number, wrapped } from "./text.js";

// Okabe and Ito's colours. Shapes repeat the distinction for readers who see no colour.
const COLOURS = ["#999999", "#e69f00", "#009e73", "#0072b2", "#cc79a7", "#d55e00", "#56b4e9", "#000000"];
const SHAPES = [
  (r) => `m${-r},0a${r},${r} 0 1,0 ${2 * r},0a${r},${r} 0 1,0 ${-2 * r},0`,
  (r) => `m${-r},${-r}v${2 * r}h${2 * r}v${-2 * r}z`,
  (r) => `m0,${-1.3 * r}l${-1.2 * r},${2.1 * r}h${2.4 * r}z`,
  (r) => `m0,${-1.4 * r}l${-1.3 * r},${1.4 * r}l${1.3 * r},${1.4 * r}l${1.3 * r},${-1.4 * r}z`,
  (r) => `m0,${1.3 * r}l${1.2 * r},${-2.1 * r}h${-2.4 * r}z`,
  (r) =>
    `m${-0.45 * r},${-1.35 * r}v${0.9 * r}h${-0.9 * r}v${0.9 * r}h${0.9 * r}v${0.9 * r}h${0.9 * r}` +
    `v${-0.9 * r}h${0.9 * r}v${-0.9 * r}h${-0.9 * r}v${-0.9 * r}z`,
];
const DASHED = { stroke: GREY, "stroke-dasharray": "4 3" };
const PLOT = { width: 320, left: 58, right: 306, top: 26, bottom: 226 };

export const look = (index) => ({ colour: COLOURS[index % COLOURS.length], shape: index % SHAPES.length });

export function plots(...figures) {
  const drawn = figures.filter(Boolean);
  return html("div", { class: `plots of-${drawn.length}` }, drawn);
}

export function markers(points, { colour, shape }, radius, opacity = 1) {
  const outline = SHAPES[shape](radius);
  const d = points.map(({ x, y }) => `M${x.toFixed(1)},${y.toFixed(1)}${outline}`).join("");
  return svg("path", { d, fill: colour, "fill-opacity": opacity });
}

// Maps values onto from..to, with round ticks. Counts get whole ticks.
function axis(values, from, to, { count = 4, whole = false } = {}) {
  let [low, high] = values.length ? [smallest(values), largest(values)] : [0, 1];
  const span = high - low > 1e-6 * Math.abs(high) ? high - low : Math.abs(high) / 5 || 1;
  [low, high] = [(low + high) / 2 - 0.55 * span, (low + high) / 2 + 0.55 * span];
  const rough = Math.max(whole ? 1 : 0, span / count);
  const power = 10 ** Math.floor(Math.log10(rough));
  const ticksAt = (size) => Math.floor(high / size) - Math.ceil(low / size) + 1;
  const steps = (whole && power === 1 ? [1, 2, 5, 10] : [0.5, 1, 2, 5, 10]).map((factor) => factor * power);
  const step = steps.find((size, index) => size >= 0.8 * rough || ticksAt(steps[index + 1]) < 2);
  const decimals = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
  const place = (value) => from + ((value - low) / (high - low)) * (to - from);
  const ticks = [];
  for (let tick = Math.ceil(low / step); tick * step <= high; ++tick) {
    ticks.push({ at: place(tick * step), text: number(tick * step, decimals) });
  }
  return { place, ticks, low, high };
}

export function rule(x1, y1, x2, y2, attributes = {}) {
  return svg("line", { x1, y1, x2, y2, stroke: "#e3e7ea", ...attributes });
}

function plotFrame(title, height, scale, label, bottom, middle) {
  const [first, second] = scale.ticks;
  const crowded = second && second.at - first.at < 7 * largest(scale.ticks.map(({ text }) => text.length));
  return fill(drawing(PLOT.width, height, title), {}, [
    svgText(2, 14, title, { "font-size": 12.5, "font-weight": "bold" }),
    scale.ticks.map(({ at, text }, index) => [
      rule(at, PLOT.top, at, bottom),
      svgText(at, bottom + 14, crowded && index % 2 === 1 ? "" : text, {
        "text-anchor": "middle",
        fill: GREY,
      }),
    ]),
    svgText(middle, bottom + 30, label, { "text-anchor": "middle" }),
  ]);
}

// A name is never cut: a long one takes several lines.
function legendPlaces(series) {
  let [x, y] = [12, PLOT.bottom + 48];
  return series
    .filter(({ name }) => name)
    .map((entry) => {
      const lines = wrapped(entry.name, 38);
      const width = lines.length > 1 ? PLOT.width : 20 + 7.4 * lines[0].length;
      if (x > 12 && x + width > PLOT.width + 10) [x, y] = [12, y + 15];
      const place = { entry, lines, x, y, bottom: y + 13 * (lines.length - 1) };
      [x, y] = [x + width, place.bottom];
      return place;
    });
}

const isInterval = (interval) => interval?.every(Number.isFinite);

// A series is {name, colour, shape, x, y} and optionally {line, radius, opacity, tip(i), click(i)}. Its
// `intervals` are [low, high] for each y, and `shift` draws it so many pixels to the right.
export function xyPlot({
  title,
  xLabel,
  yLabel,
  series,
  caption,
  diagonal = false,
  level = null,
  wholeX = false,
  xRange = [],
  yRange = [],
}) {
  const points = series.map((entry) =>
    entry.x
      .map((x, i) => ({ i, x, y: entry.y[i], interval: entry.intervals?.[i] }))
      .filter(({ x, y }) => x !== null && y !== null),
  );
  const xs = [...points.flat().map(({ x }) => x), ...xRange];
  const ys = [
    ...points.flat().flatMap(({ y, interval }) => (isInterval(interval) ? interval : y)),
    ...yRange,
    ...(level === null ? [] : [level]),
  ];
  const across = axis(diagonal ? xs.concat(ys) : xs, PLOT.left, PLOT.right, { whole: wholeX });
  const up = axis(diagonal ? xs.concat(ys) : ys, PLOT.bottom, PLOT.top);
  const legend = legendPlaces(series);
  const height = (legend.at(-1)?.bottom ?? PLOT.bottom + 28) + 10;
  const picture = plotFrame(title, height, across, xLabel, PLOT.bottom, (PLOT.left + PLOT.right) / 2);
  fill(picture, {}, [
    up.ticks.map(({ at, text }) => [
      rule(PLOT.left, at, PLOT.right, at),
      svgText(PLOT.left - 5, at + 4, text, { "text-anchor": "end", fill: GREY }),
    ]),
    svgText(-(PLOT.top + PLOT.bottom) / 2, 11, yLabel, { transform: "rotate(-90)", "text-anchor": "middle" }),
    diagonal ? rule(PLOT.left, PLOT.bottom, PLOT.right, PLOT.top, DASHED) : null,
    level === null ? null : rule(PLOT.left, up.place(level), PLOT.right, up.place(level), DASHED),
    legend.map(({ entry, lines, x, y }) => [
      markers([{ x, y: y - 4 }], entry, 3.5),
      lines.map((line, index) => svgText(x + 8, y + 13 * index, line)),
    ]),
  ]);

  const marks = series.flatMap((entry, index) => {
    const placeX = (x) => across.place(x) + (entry.shift ?? 0);
    const placed = points[index].map(({ i, x, y }) => ({
      x: placeX(x),
      y: up.place(y),
      tip: () =>
        [entry.tip?.(i), entry.name, `${xLabel}: ${+x.toFixed(3)}`, `${yLabel}: ${+y.toFixed(3)}`]
          .filter(Boolean)
          .join("\n"),
      click: entry.click && (() => entry.click(i)),
    }));
    const bars = points[index]
      .filter(({ interval }) => isInterval(interval))
      .map(
        ({ x, interval }) =>
          `M${placeX(x).toFixed(1)},${interval.map((y) => up.place(y).toFixed(1)).join("V")}`,
      );
    if (bars.length > 0) {
      picture.append(
        svg("path", {
          class: "interval",
          d: bars.join(""),
          stroke: entry.colour,
          "stroke-opacity": bars.length > 30 ? 0.25 : 0.6,
        }),
      );
    }
    if (entry.line) {
      picture.append(
        svg("polyline", {
          points: placed.map(({ x, y }) => `${x.toFixed(1)},${y.toFixed(1)}`).join(" "),
          fill: "none",
          stroke: entry.colour,
          "stroke-width": 1.4,
        }),
      );
    }
    if (entry.radius !== 0) picture.append(markers(placed, entry, entry.radius ?? 2.5, entry.opacity));
    return placed;
  });
  pointAt(picture, marks);
  return figure(picture, caption);
}

// One value for each row of {name, colour, shape, value}, and optionally its `interval`, or a `rival` of the
// same form. Dots, as the axis need not start at zero.
export function dotPlot({ title, label, rows, decimals = 0, level = null, caption }) {
  const known = rows.filter(({ value }) => Number.isFinite(value));
  if (known.length === 0) return null;
  const longest = largest(known.map(({ name }) => name.length));
  // A name is never cut: long ones stand above their rows.
  const above = known.map(({ name }) => (longest > 16 ? wrapped(name, 42) : []));
  const bottom = PLOT.top + 19 * known.length + 13 * above.flat().length + 4;
  const [left, right] = [longest > 16 ? 24 : 22 + 7.2 * longest, PLOT.width - 66];
  const spanned = known.flatMap(({ value, rival, interval }) => [
    value,
    rival?.value,
    ...(interval ?? []),
    level,
  ]);
  const across = axis(spanned.filter(Number.isFinite), left, right, { count: 2, whole: decimals === 0 });
  const picture = plotFrame(title, bottom + 38, across, label, bottom, (left + right) / 2);
  if (level !== null)
    picture.append(rule(across.place(level), PLOT.top, across.place(level), bottom, DASHED));
  let y = PLOT.top - 7;
  known.forEach((row, index) => {
    y += 19 + 13 * above[index].length;
    const [low, high] = isInterval(row.interval) ? row.interval.map(across.place) : [];
    fill(picture, {}, [
      rule(left, y, right, y),
      longest > 16
        ? above[index].map((line, at) => svgText(4, y + 5 - 13 * (above[index].length - at), line))
        : svgText(left - 12, y + 4, row.name, { "text-anchor": "end" }),
      low !== undefined &&
        svg("path", {
          class: "interval",
          d: `M${low},${y - 4}v8m0,-4H${high}m0,-4v8`,
          fill: "none",
          stroke: row.colour,
          "stroke-width": 1.5,
        }),
      markers([{ x: across.place(row.value), y }], row, 4.5),
      row.rival && markers([{ x: across.place(row.rival.value), y }], row.rival, 3.5, 0.6),
      svgText(PLOT.width - 8, y + 4, number(row.value, decimals), { "text-anchor": "end" }),
    ]);
  });
  return figure(picture, caption);
}
