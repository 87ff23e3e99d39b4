import { button, html, redraw } from "./elements.js";
import { saveButton } from "./saving.js";
import { setState, stateOf } from "./state.js";
import { inNameOrder, number, percent } from "./text.js";

const ROWS_AT_FIRST = 300;

// A column has a heading and a row's `value`, which is sorted and saved. `show` gives what the cell holds.
export const textColumn = (heading, value, show = (text) => text) => ({ heading, value, show, isText: true });

export const numberColumn = (heading, value, decimals = 0) => ({
  heading,
  value,
  show: (found) => (Number.isFinite(found) ? number(found, decimals) : ""),
});

export const percentColumn = (heading, value, decimals = 0) => ({
  heading,
  value,
  show: (found) => (Number.isFinite(found) ? percent(found, decimals) : ""),
});

const isMissing = (value) => value === undefined || value === null || Number.isNaN(value);

// As in io/formats/tsv.hpp: a spreadsheet must not take a name for a formula.
function tsvField(value) {
  if (isMissing(value)) return "NA";
  if (typeof value === "number") return String(+value.toPrecision(10));
  const text = /^\s*[=+\-@']/.test(value) ? `'${value}` : value;
  return /[\t\r\n"]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function tsvFile(rows, columns) {
  const lines = [
    columns.map(({ heading }) => heading),
    ...rows.map((row) => columns.map(({ value }) => value(row))),
  ];
  return lines.map((fields) => `${fields.map(tsvField).join("\t")}\n`).join("");
}

// Rows without a value come last either way.
function sortedRows(rows, { value, isText }, falling) {
  const order = isText ? inNameOrder : (a, b) => a - b;
  const known = rows.filter((row) => !isMissing(value(row)));
  known.sort((a, b) => (falling ? -1 : 1) * order(value(a), value(b)));
  return [...known, ...rows.filter((row) => isMissing(value(row)))];
}

// It sorts by a click on a heading, and saves as TSV. Its id names the file.
export function table(id, rows, columns) {
  const whole = html("div", { id, class: "table" });
  const [sortKey, allKey] = [`sort-${id}`, `all-${id}`];
  const choose = (changes) => {
    setState(changes);
    draw();
  };
  function draw() {
    // The column's number, from 1; it is negative where the values fall.
    const order = Number(stateOf(sortKey));
    const by = columns[Math.abs(order) - 1];
    const sorted = by ? sortedRows(rows, by, order < 0) : rows;
    const shown = stateOf(allKey) ? sorted : sorted.slice(0, ROWS_AT_FIRST);
    const headings = columns.map((column, index) => {
      const next = column === by ? -order : (column.isText ? 1 : -1) * (index + 1);
      return html(
        "th",
        {
          class: column.isText ? "text" : false,
          "aria-sort": column === by && (order < 0 ? "descending" : "ascending"),
        },
        button(column.heading, () => choose({ [sortKey]: next }), { id: `${id}-by-${index}` }),
      );
    });
    const cells = (row) =>
      columns.map(({ value, show, isText }) =>
        html("td", { class: isText ? "text" : false }, show(value(row), row)),
      );
    const body = shown.map((row) => html("tr", {}, cells(row)));
    redraw(
      whole,
      html(
        "div",
        { class: "scroll", id: `${id}-pane` },
        html("table", {}, html("thead", {}, html("tr", {}, headings)), html("tbody", {}, body)),
      ),
      saveButton("Save TSV", id, "tsv", () => tsvFile(sorted, columns)),
      shown.length < rows.length &&
        button(`Show all ${number(rows.length)} rows`, () => choose({ [allKey]: 1 }), { class: "small all" }),
    );
  }
  draw();
  return whole;
}
