// Puts a study's page together: its question and answer, plots and terms, and each section that has a title.

import { DATA } from "../common/data.js";
import { fill, html, paragraph } from "../common/elements.js";
import { plots } from "../common/plot.js";
import { numberColumn, table, textColumn } from "../common/table.js";
import { ANSWERS } from "./answers.js";
import { FIGURES } from "./figures.js";
import { rowsIn, STUDY } from "./findings.js";

function sectionPart({ name, title, text, columns }) {
  const rows = rowsIn(name);
  const column = ({ field, heading, decimals }) =>
    typeof rows[0]?.[field] === "string"
      ? textColumn(heading, (row) => row[field])
      : numberColumn(heading, (row) => row[field], decimals);
  return html(
    "section",
    { id: `section-${name}`, class: "finding" },
    html("h2", {}, title),
    text.map((sentence) => paragraph(sentence)),
    columns.length > 0 && table(`table-${name}`, rows, columns.map(column)),
  );
}

const { heading, question, answer, details, terms, pictures } = ANSWERS[STUDY]();
if (heading) document.querySelector("h1").textContent = heading;
fill(document.getElementById("findings"), {}, [
  html(
    "section",
    { id: "question", class: "card" },
    html("h2", {}, question),
    html("p", { class: "answer" }, answer),
    html(
      "ul",
      {},
      details.map((sentence) => html("li", {}, sentence)),
    ),
  ),
  pictures,
  html("section", { id: "plots" }, html("h2", {}, "Plots"), plots(...FIGURES[STUDY]())),
  html(
    "section",
    { id: "terms" },
    html("h2", {}, "Terms"),
    html(
      "dl",
      {},
      terms.map(([term, meaning]) => [html("dt", {}, term), html("dd", {}, meaning)]),
    ),
  ),
  DATA.sections.filter(({ name }) => name !== "answer").map(sectionPart),
]);
