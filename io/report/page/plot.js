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
const PLOT = { width: 320, left: 58, right: 306, top: 26, bottom: 226 };

const look = (index) => ({ colour: COLOURS[index % COLOURS.length], shape: index % SHAPES.length });

function markers(points, { colour, shape }, radius, opacity = 1) {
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

function rule(x1, y1, x2, y2, attributes = {}) {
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

function legendPlaces(series) {
  let [x, row] = [12, 0];
  return series
    .filter(({ name }) => name)
    .map((entry) => {
      const text = shorten(entry.name, 36);
      const width = 20 + 7.4 * text.length;
      if (x + width > PLOT.width + 10) [x, row] = [12, row + 1];
      x += width;
      return { entry, text, x: x - width, y: PLOT.bottom + 48 + 15 * row };
    });
}

// A series is {name, colour, shape, x, y} and optionally {line, radius, opacity, tip(i), click(i)}.
function xyPlot({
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
    entry.x.map((x, i) => ({ i, x, y: entry.y[i] })).filter(({ x, y }) => x !== null && y !== null),
  );
  const xs = [...points.flat().map(({ x }) => x), ...xRange];
  const ys = [...points.flat().map(({ y }) => y), ...yRange, ...(level === null ? [] : [level])];
  const across = axis(diagonal ? xs.concat(ys) : xs, PLOT.left, PLOT.right, { whole: wholeX });
  const up = axis(diagonal ? xs.concat(ys) : ys, PLOT.bottom, PLOT.top);
  const legend = legendPlaces(series);
  const height = (legend.at(-1)?.y ?? PLOT.bottom + 28) + 10;
  const picture = plotFrame(title, height, across, xLabel, PLOT.bottom, (PLOT.left + PLOT.right) / 2);
  const dashed = { stroke: GREY, "stroke-dasharray": "4 3" };
  fill(picture, {}, [
    up.ticks.map(({ at, text }) => [
      rule(PLOT.left, at, PLOT.right, at),
      svgText(PLOT.left - 5, at + 4, text, { "text-anchor": "end", fill: GREY }),
    ]),
    svgText(-(PLOT.top + PLOT.bottom) / 2, 11, yLabel, { transform: "rotate(-90)", "text-anchor": "middle" }),
    diagonal ? rule(PLOT.left, PLOT.bottom, PLOT.right, PLOT.top, dashed) : null,
    level === null ? null : rule(PLOT.left, up.place(level), PLOT.right, up.place(level), dashed),
    legend.map(({ entry, text, x, y }) => [markers([{ x, y: y - 4 }], entry, 3.5), svgText(x + 8, y, text)]),
  ]);

  const marks = series.flatMap((entry, index) => {
    const placed = points[index].map(({ i, x, y }) => ({
      x: across.place(x),
      y: up.place(y),
      tip: () =>
        [entry.tip?.(i), entry.name, `${xLabel}: ${+x.toFixed(3)}`, `${yLabel}: ${+y.toFixed(3)}`]
          .filter(Boolean)
          .join("\n"),
      click: entry.click && (() => entry.click(i)),
    }));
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

// One value for each row of {name, colour, shape, value}, and optionally a `rival` of the same form.
// Dots, as the axis need not start at zero.
function dotPlot({ title, label, rows, decimals = 0, caption }) {
  const known = rows.filter(({ value }) => Number.isFinite(value));
  if (known.length === 0) return null;
  const bottom = PLOT.top + 19 * known.length + 4;
  const left = 22 + 7.2 * Math.min(16, largest(known.map(({ name }) => name.length)));
  const right = PLOT.width - 66;
  const across = axis(
    known.flatMap(({ value, rival }) => [value, rival?.value ?? value]),
    left,
    right,
    { count: 2, whole: decimals === 0 },
  );
  const picture = plotFrame(title, bottom + 38, across, label, bottom, (left + right) / 2);
  known.forEach((row, index) => {
    const y = PLOT.top + 12 + 19 * index;
    picture.append(
      rule(left, y, right, y),
      svgText(left - 12, y + 4, shorten(row.name, 16), { "text-anchor": "end" }),
      markers([{ x: across.place(row.value), y }], row, 4.5),
      svgText(PLOT.width - 8, y + 4, number(row.value, decimals), { "text-anchor": "end" }),
    );
    if (row.rival) picture.append(markers([{ x: across.place(row.rival.value), y }], row.rival, 3.5, 0.6));
  });
  return figure(picture, caption);
}
