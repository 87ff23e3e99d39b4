// Text reaches the page only as text nodes, never as markup.

const DATA = JSON.parse(document.getElementById("data").textContent);
const INK = "#1d2329";
const GREY = "#6b747c";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(2)) {
    if (child !== null && child !== undefined) element.append(child);
  }
  return element;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function svgText(x, y, text, attributes = {}) {
  // XML has no way to write control characters.
  return svg("text", { x, y, ...attributes }, String(text).replace(/[\u0000-\u001f]/g, " "));
}

// Styles are attributes, so that a saved plot looks the same without the page.
function drawing(width, height, title) {
  return svg(
    "svg",
    {
      viewBox: `0 0 ${width} ${height}`,
      width,
      height,
      role: "img",
      "aria-label": title,
      fill: INK,
      "font-family": "Helvetica, Arial, sans-serif",
      "font-size": 11,
    },
    svg("rect", { width, height, fill: "#fff" }),
  );
}

function number(value, decimals = 0) {
  if (!Number.isFinite(value)) return "n/a";
  const shown = Number(value.toFixed(decimals)) || 0;
  return shown
    .toLocaleString("en-US", { minimumFractionDigits: decimals, maximumFractionDigits: decimals })
    .replace("-", "−");
}

const percent = (value, decimals = 1) => (value === null ? "n/a" : `${number(100 * value, decimals)}%`);
const shorten = (text, most) =>
  [...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text;
const largest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);

// A section's fields as one object for each row.
function rowsOf(section) {
  const names = Object.keys(section ?? {});
  return (section?.[names[0]] ?? []).map((_, row) =>
    Object.fromEntries(names.map((name) => [name, section[name][row]])),
  );
}

function table(rows, columns) {
  return html(
    "div",
    { class: "scroll" },
    html(
      "table",
      {},
      html(
        "thead",
        {},
        html(
          "tr",
          {},
          columns.map(([heading]) => html("th", {}, heading)),
        ),
      ),
      html(
        "tbody",
        {},
        rows.map((row) =>
          html(
            "tr",
            {},
            columns.map(([, cell]) => html("td", {}, cell(row))),
          ),
        ),
      ),
    ),
  );
}

// Options are [value, text] pairs.
function chooser(id, label, options, chosen, change) {
  const select = html(
    "select",
    { id, onchange: () => change(select.value) },
    options.map(([value, text]) => html("option", { value }, text)),
  );
  select.value = chosen;
  return html("label", {}, `${label} `, select);
}

function figure(picture, caption, wide = false) {
  const save = () => {
    const file = new Blob([new XMLSerializer().serializeToString(picture)], { type: "image/svg+xml" });
    const name = picture
      .getAttribute("aria-label")
      .toLowerCase()
      .replace(/[^a-z0-9]+/g, "-")
      .slice(0, 80);
    html("a", { href: URL.createObjectURL(file), download: `${name}.svg` }).click();
  };
  return html(
    "figure",
    wide ? { class: "wide" } : {},
    wide ? html("div", { class: "scroll" }, picture) : picture,
    html("figcaption", {}, caption, " ", html("button", { class: "save", onclick: save }, "Save SVG")),
  );
}

// One listener serves thousands of marks, each {x, y, tip, click}.
function pointAt(picture, marks) {
  const tooltip = document.getElementById("tooltip");
  const nearest = (event) => {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(picture.getScreenCTM().inverse());
    let best = null;
    let least = Infinity;
    for (const mark of marks) {
      const distance = Math.hypot(
        Math.max(0, Math.abs(mark.x - at.x) - (mark.reachX ?? 0)),
        Math.max(0, Math.abs(mark.y - at.y) - (mark.reachY ?? 0)),
      );
      if (distance < 10 && distance < least) [best, least] = [mark, distance];
    }
    return best;
  };
  picture.addEventListener("mousemove", (event) => {
    const mark = nearest(event);
    tooltip.hidden = !mark;
    picture.style.cursor = mark?.click ? "pointer" : "";
    if (!mark) return;
    tooltip.textContent = mark.tip();
    tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - 400))}px`;
    tooltip.style.top = `${event.clientY + 14}px`;
  });
  picture.addEventListener("mouseleave", () => {
    tooltip.hidden = true;
  });
  picture.addEventListener("click", (event) => nearest(event)?.click?.());
}
