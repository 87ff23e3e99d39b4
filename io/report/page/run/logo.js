import { DATA } from "../common/data.js";
import { drawing, fill, GREY, INK, pointAt, svg, svgText } from "../common/elements.js";
import { rule } from "../common/plot.js";
import { figure } from "../common/saving.js";
import { percent } from "../common/text.js";
import { IS_PROTEIN, isTip, RESIDUE } from "./nodes.js";
import { isMarked, isResidue } from "./sites.js";

const LOGO = { step: 16, left: 4, height: 48, row: 92, top: 20 };
const SUSPECT_COLOUR = "#c2185b";
// The letters of 3Di are not amino acids, and have no chemistry to colour.
const RESIDUE_GROUPS = IS_PROTEIN
  ? [
      { letters: "DE", name: "acidic", colour: "#d55e00" },
      { letters: "KRH", name: "basic", colour: "#0072b2" },
      { letters: "STNQ", name: "polar", colour: "#009e73" },
      { letters: "GPC", name: "G, P, C", colour: "#cc79a7" },
      { letters: "", name: "others", colour: INK },
    ]
  : [{ letters: "", name: "3Di states", colour: INK }];

const residueColour = (letter) =>
  RESIDUE_GROUPS.find(({ letters }) => letters.includes(letter))?.colour ?? INK;

export const callText = ({ letter, probability }) =>
  `${letter} ${probability === 0 ? "<1%" : percent(probability, 0)}`;

function drawSite(site, x, y) {
  const centred = { "text-anchor": "middle" };
  let top = y;
  const letters = site.calls.map(({ letter, probability }) => {
    const height = probability * LOGO.height;
    top += height;
    return svgText(0, 0, letter, {
      ...centred,
      transform: `translate(${x + LOGO.step / 2},${top.toFixed(1)}) scale(1,${(height / 19).toFixed(3)})`,
      fill: residueColour(letter),
      "fill-opacity": isResidue(site.letter) ? 1 : 0.3,
      "font-size": 24,
      "font-weight": "bold",
      "font-family": "'DejaVu Sans Mono', Menlo, Consolas, monospace",
    });
  });
  const below = site.truth?.letter ?? (site.presence === null ? site.doubt && "?" : "±");
  return [
    isMarked(site) &&
      svg("rect", {
        class: "marked",
        x,
        y: y - 2,
        width: LOGO.step,
        height: LOGO.height + 18,
        fill: "#fdeec2",
      }),
    letters,
    below &&
      svgText(x + LOGO.step / 2, y + LOGO.height + 13, below, {
        ...centred,
        "font-size": 12,
        "font-weight": "bold",
      }),
    letters.length === 0 && svgText(x + LOGO.step / 2, y + LOGO.height / 2, "·", centred),
  ];
}

function logoKey(width) {
  return fill(
    drawing(width, 22, "Key"),
    {},
    RESIDUE_GROUPS.map(({ name, colour }, index) => [
      svg("rect", { x: 4 + 62 * index, y: 5, width: 9, height: 9, fill: colour }),
      svgText(16 + 62 * index, 14, name),
    ]),
  );
}

function logoCaption(node, sites, suspect) {
  return [
    "A letter's height is its probability, and columns with a sure gap are skipped.",
    isTip(node)
      ? `Shaded sites are mistakes, with the true ${RESIDUE} below.`
      : `Shaded sites are in doubt: ? for which ${RESIDUE}, and ± for whether there is one. Pale letters are not in the SMP sequence.`,
    sites.some(({ calls }) => calls.length === 0) && "A dot is a site that has not been predicted.",
    suspect && "The red bar marks a stretch that is predicted far worse than expected.",
    DATA.logo_floor < 1
      ? `Letters under ${percent(DATA.logo_floor, 0)} are left out.`
      : "Lesser letters are left out, to keep this file small.",
  ]
    .filter(Boolean)
    .join(" ");
}

// `numbering` is {numbers, name}, and `suspect` is a tip's stretch, if it has one.
export function logoFigure(node, sites, numbering, suspect, width) {
  const shown = sites.filter((site) => isResidue(site.letter) || site.presence !== null);
  const perRow = Math.max(10, 10 * Math.floor((width - LOGO.left) / LOGO.step / 10));
  const rows = Math.max(1, Math.ceil(shown.length / perRow));
  const picture = drawing(width, rows * LOGO.row, "Logo");
  const marks = shown.map((site, index) => {
    const x = LOGO.left + LOGO.step * (index % perRow);
    const y = LOGO.top + LOGO.row * Math.floor(index / perRow);
    const place = numbering.numbers[site.column - 1];
    const isSuspect = site.column >= suspect?.first_column && site.column <= suspect.last_column;
    fill(picture, {}, [
      drawSite(site, x, y),
      isSuspect &&
        svg("rect", {
          class: "suspect",
          x,
          y: y + LOGO.height + 17,
          width: LOGO.step,
          height: 5,
          fill: SUSPECT_COLOUR,
        }),
      index % 10 === 0 && [
        rule(x, y - 14, x, y - 2, { stroke: GREY }),
        svgText(x + 3, y - 5, place, { fill: GREY }),
      ],
    ]);
    const tip = () =>
      [
        `Site ${place}, column ${site.column}`,
        site.calls.map(callText).join(", "),
        site.truth && `True: ${callText(site.truth)}`,
        site.presence !== null && `Present: ${percent(site.presence, 0)}`,
      ]
        .filter(Boolean)
        .join("\n");
    return { x: x + LOGO.step / 2, y: y + LOGO.height / 2, reachY: LOGO.height / 2, tip };
  });
  pointAt(picture, marks);
  const caption = `${logoCaption(node, shown, suspect)} Sites are numbered by ${numbering.name}.`;
  return figure(picture, caption, { key: logoKey(width), pane: "logo-pane" });
}
