// The tree's picture, and its controls.

import { largest, smallest } from "../common/data.js";
import {
  button,
  chooser,
  drawing,
  fill,
  GREY,
  html,
  INK,
  pointAt,
  redraw,
  svg,
  svgText,
  watchWidth,
} from "../common/elements.js";
import { markers, rule } from "../common/plot.js";
import { about, figure, subject } from "../common/saving.js";
import { setState, stateOf, watch } from "../common/state.js";
import { counted, number, shorten } from "../common/text.js";
import {
  cladeOf,
  holds,
  isTip,
  MODEL,
  nameOf,
  NODES,
  nodeSubject,
  RESIDUE,
  ROOT,
  TIP_COUNTS,
  tipsOf,
  TREE,
} from "./nodes.js";
import { matchingNodes } from "./search.js";
import {
  collapse,
  FIRST_ROWS,
  FOLDING_KEYS,
  largestClades,
  openNode,
  pickedTips,
  rowLimit,
  showNode,
  togglePick,
  topNode,
  unfold,
  unfoldedNodes,
} from "./selection.js";
import { isCrowded, layOutTree, TREE_ROW } from "./tree_layout.js";

// Viridis, which runs evenly in lightness.
const RAMP = [
  [68, 1, 84],
  [59, 82, 139],
  [33, 145, 140],
  [94, 201, 98],
  [240, 215, 30],
];
const OPEN_COLOUR = "#d55e00";
const LETTER_WIDTH = 6.9;

const ofAncestors = (value) => (node) => (isTip(node) ? null : value(node));
const expectedLnp = (node) => TREE.expected_lnp[node];
const lnpPerResidue = (node) => TREE.per_residue[node];
// `worse` is the sign of a step towards the dark end.
const COLOURINGS = {
  mistakes: {
    title: "Likely mistakes",
    value: ofAncestors((node) => TREE.ancestors[node].smp.likely[0]),
    decimals: 0,
    worse: 1,
  },
  lnp: { title: "Expected LnP", value: expectedLnp, decimals: 1, worse: -1 },
  "lnp-per-residue": { title: `Expected LnP per ${RESIDUE}`, value: lnpPerResidue, decimals: 2, worse: -1 },
  "ancestors-lnp": {
    title: "Ancestors' expected LnP",
    value: ofAncestors(expectedLnp),
    decimals: 1,
    worse: -1,
  },
  "ancestors-lnp-per-residue": {
    title: `Ancestors' expected LnP per ${RESIDUE}`,
    value: ofAncestors(lnpPerResidue),
    decimals: 2,
    worse: -1,
  },
};

function rampColour(share) {
  const at = share * (RAMP.length - 1);
  const low = Math.min(Math.floor(at), RAMP.length - 2);
  const channels = RAMP[low].map((value, index) =>
    Math.round(value + (at - low) * (RAMP[low + 1][index] - value)),
  );
  return `rgb(${channels})`;
}

// The scale spans the whole tree, so that a colour keeps its meaning in a zoom.
function colouring() {
  const chosen = COLOURINGS[document.getElementById("colour").value];
  const known = NODES.map(chosen.value).filter(Number.isFinite);
  const [dark, light] = (chosen.worse > 0 ? [largest, smallest] : [smallest, largest]).map((end) =>
    end(known),
  );
  const colour = (node) => {
    const value = chosen.value(node);
    return value === null ? "#aab1b7" : rampColour(dark === light ? 1 : (value - dark) / (light - dark));
  };
  return { ...chosen, dark, light, colour };
}

function treeKey(width, { title, dark, light, decimals }, unit) {
  const key = drawing(width, 48, "Key");
  const ramp = Math.min(230, width - 140);
  const bar = 10 ** Math.floor(Math.log10(110 / unit));
  return fill(key, {}, [
    svgText(4, 13, title, { "font-weight": "bold" }),
    Array.from({ length: 50 }, (_, step) =>
      svg("rect", {
        x: 4 + (step * ramp) / 50,
        y: 19,
        width: ramp / 50 + 0.5,
        height: 9,
        fill: rampColour(step / 49),
      }),
    ),
    svgText(4, 41, `${number(dark, decimals)}, worst`),
    svgText(4 + ramp, 41, `${number(light, decimals)}, best`, { "text-anchor": "end" }),
    unit !== null && rule(ramp + 24, 24, ramp + 24 + bar * unit, 24, { stroke: INK }),
    svgText(ramp + 24, 41, unit === null ? "Not to scale" : `${+bar.toPrecision(1)} per site`),
  ]);
}

function nodeTip(node) {
  const likely = TREE.ancestors[node]?.smp.likely;
  return [
    nameOf(node),
    likely && TREE.rooted && `Ancestor of ${counted(TIP_COUNTS[node], "sequence")}`,
    likely && `${number(likely[0], 1)} likely mistakes`,
    `Expected LnP ${number(TREE.expected_lnp[node], 1)}, or ${number(TREE.scaled[node])} of 100`,
    TREE.support[node] && `${TREE.support_kind} ${TREE.support[node]}`,
  ]
    .filter(Boolean)
    .join("\n");
}

function branchPath(places, keep, attributes) {
  const at = new Map(places.map((place) => [place.node, place]));
  const lines = places
    .filter(({ node }) => at.has(TREE.parent[node]) && keep(node))
    .map(({ node, x, y }) => {
      const from = at.get(TREE.parent[node]);
      return `M${from.x.toFixed(1)},${from.y}V${y}H${x.toFixed(1)}`;
    });
  return svg("path", { d: lines.join(""), fill: "none", ...attributes });
}

// A name from `x` to the picture's edge at most. Gives its elements, and its place for the pointer.
function rowLabel(view, { x, y }, text, { marked, found }) {
  const shown = shorten(text, Math.max(6, Math.floor((view.width - x) / LETTER_WIDTH)));
  const reachX = (LETTER_WIDTH * shown.length) / 2;
  const style = marked ? { class: "descendant", fill: "#a84800" } : {};
  return {
    parts: [
      found &&
        svg("rect", {
          class: "found",
          x: x - 2,
          y: y - 8,
          width: 2 * reachX + 4,
          height: 16,
          fill: "#fdeec2",
        }),
      svgText(x, y + 4, shown, style),
    ],
    mark: { x: x + reachX, y, reachX, reachY: TREE_ROW / 2 - 2 },
  };
}

// A tip's box picks it, and its name opens it.
function drawTip(view, { node, x, y }) {
  const picked = view.picked.includes(node);
  const label = rowLabel(view, { x: x + 24, y }, nameOf(node), {
    marked: view.descends(node),
    found: view.matches.includes(node),
  });
  return {
    parts: [
      svg("rect", {
        "data-pick": node,
        x: x + 9,
        y: y - 5,
        width: 10,
        height: 10,
        rx: 2,
        stroke: GREY,
        fill: picked ? INK : "#fff",
      }),
      label.parts,
    ],
    marks: [
      {
        x: x + 14,
        y,
        reachX: 5,
        reachY: 5,
        tip: () => "Pick sequences, for their common ancestor",
        click: () => togglePick(node),
      },
      { ...label.mark, tip: () => nodeTip(node), click: () => showNode(node) },
    ],
  };
}

function drawCollapsed(view, { node, x, y, end }) {
  const right = Math.max(end, x + 16);
  const found = view.matches.filter((match) => holds(node, match)).length;
  const size = counted(TIP_COUNTS[node], "sequence");
  const examples = tipsOf(node).slice(0, 3).map(nameOf);
  const words = `${view.labelled.has(node) ? `${nameOf(node)}: ` : ""}${size}${found ? `, ${found} found` : ""}`;
  const room = Math.floor((view.width - right - 6) / LETTER_WIDTH) - words.length - 3;
  const text = room < 10 ? words : `${words} (${shorten(examples[0], room)})`;
  const marked = view.descends(node) || (view.open !== undefined && holds(node, view.open));
  const label = rowLabel(view, { x: right + 6, y }, text, { marked, found: found > 0 });
  const action = {
    tip: () => `${size}, such as\n${examples.join("\n")}\nClick to expand`,
    click: () => unfold(node),
  };
  return {
    parts: [
      svg("path", {
        "data-clade": node,
        d: `M${x},${y}L${right},${y - 7}v14z`,
        fill: marked ? "#f6d5bc" : "#e3e7ea",
        stroke: marked ? OPEN_COLOUR : "#aab1b7",
      }),
      label.parts,
    ],
    marks: [
      { x: (x + 7 + right) / 2, y, reachX: (right - x - 7) / 2, reachY: 6, ...action },
      { ...label.mark, ...action },
    ],
  };
}

function drawAncestor(view, { node, x, y }) {
  if (!view.labelled.has(node)) return { parts: [], marks: [] };
  const label = rowLabel(view, { x: x + 11, y }, nameOf(node), { found: view.matches.includes(node) });
  return {
    parts: svg("g", { class: "clade-name", "font-weight": "bold" }, label.parts),
    marks: [{ ...label.mark, tip: () => nodeTip(node), click: () => showNode(node) }],
  };
}

function treeFigure(width) {
  const [top, open, cladogram] = [
    topNode(),
    openNode(),
    document.getElementById("view").value === "cladogram",
  ];
  const view = {
    width,
    open,
    labelled: new Set([...TREE.named, open, ...(TREE.rooted || top !== ROOT ? [top] : [])]),
    picked: pickedTips(),
    matches: matchingNodes(),
    descends: (node) => TREE.rooted && open !== undefined && open !== ROOT && holds(open, node),
  };
  const unfolded = unfoldedNodes();
  const isFolded = cladeOf(top).some((node) => !isTip(node) && !unfolded.has(node));
  // A collapsed clade has its size and one name beside it.
  const longest = largest(tipsOf(top).map((tip) => nameOf(tip).length));
  const right = width - Math.min(0.5 * width, 30 + LETTER_WIDTH * Math.max(isFolded ? 30 : 14, longest));
  const { places, unit, bottom } = layOutTree({
    top,
    unfolded,
    labelled: view.labelled,
    cladogram,
    left: 12,
    right,
  });
  const colours = colouring();
  const title = `${cladogram ? "Cladogram" : "Tree"}${top === ROOT ? "" : ` of ${nameOf(top)}`} by ${colours.title.toLowerCase()}`;
  const drawn = places.map((place) =>
    (isTip(place.node) ? drawTip : place.isRow ? drawCollapsed : drawAncestor)(view, place),
  );
  const dots = places.map(({ node, x, y }) => [
    node === open &&
      svg("circle", {
        class: "open",
        cx: x,
        cy: y,
        r: 7.5,
        fill: "#fff",
        stroke: OPEN_COLOUR,
        "stroke-width": 2,
      }),
    fill(
      markers(
        [{ x, y }],
        { colour: colours.colour(node), shape: isTip(node) ? 3 : 0 },
        isTip(node) ? 2.5 : 4.5,
      ),
      { "data-node": node },
      [],
    ),
  ]);
  const picture = fill(drawing(width, bottom, title), {}, [
    branchPath(places, () => true, { stroke: "#98a1a8" }),
    branchPath(places, (node) => node !== open && view.descends(node), {
      stroke: OPEN_COLOUR,
      "stroke-width": 1.6,
    }),
    drawn.map(({ parts }) => parts),
    dots,
  ]);
  pointAt(picture, [
    ...places.map(({ node, x, y }) => ({
      x,
      y,
      reachX: 4,
      reachY: 4,
      tip: () => nodeTip(node),
      click: () => showNode(node),
    })),
    ...drawn.flatMap(({ marks }) => marks),
  ]);
  const caption =
    `Dots are ${TREE.rooted ? "ancestors" : "inner nodes of an unrooted tree"}, and triangles are collapsed clades. ` +
    `The open node has a ring${TREE.rooted ? ", and its descendants are orange" : ""}.`;
  return about(
    figure(picture, caption, { key: treeKey(width, colours, cladogram ? null : unit), pane: "tree-pane" }),
    subject("model", MODEL),
    ...(open === undefined ? [] : [nodeSubject(open)]),
  );
}

function treeButtons() {
  const [top, open, unfolded] = [topNode(), openNode(), unfoldedNodes()];
  const isClade = open !== undefined && !isTip(open);
  const rows = Math.min(rowLimit(), TIP_COUNTS[top]);
  const isWhole = FOLDING_KEYS.every((key) => stateOf(key) === null);
  const action = (id, text, possible, act) => button(text, act, { id, disabled: !possible });
  return [
    action("more", "More rows", rows < TIP_COUNTS[top], () => setState({ rows: 2 * rows })),
    action("fewer", "Fewer", rows > 8, () => setState({ rows: Math.ceil(rows / 2), unfold: null })),
    action("zoom-in", "Zoom to clade", isClade && open !== top, () =>
      setState({ top: nameOf(open), collapse: null }, { step: true }),
    ),
    action("zoom-out", "Zoom out", top !== ROOT, () =>
      setState({ top: nameOf(TREE.parent[top]) }, { step: true }),
    ),
    unfolded.has(open)
      ? action("fold", "Collapse", true, () => collapse(open))
      : action("fold", "Expand", isClade, () => unfold(open)),
    action("reset", "Reset", !isWhole, () =>
      setState(Object.fromEntries(FOLDING_KEYS.map((key) => [key, null]))),
    ),
    open !== undefined &&
      action("to-panel", `See ${shorten(nameOf(open), 20)} ↓`, true, () =>
        document.getElementById("panel").scrollIntoView(),
      ),
  ];
}

// Only the pane scrolls, and only if the node is out of its sight.
function scrollToOpenNode() {
  const pane = document.getElementById("tree-pane");
  const y = pane.querySelector(".open")?.cy.baseVal.value;
  if (y < pane.scrollTop + TREE_ROW || y > pane.scrollTop + pane.clientHeight - TREE_ROW)
    pane.scrollTop = y - pane.clientHeight / 2;
}

export function showTree(place) {
  const views = [
    ["lengths", "branch lengths"],
    ["cladogram", "cladogram"],
  ];
  const crowded = isCrowded(ROOT, largestClades(ROOT, FIRST_ROWS));
  const [buttons, body] = [html("div", { class: "controls" }), html("div")];
  place.append(
    html(
      "div",
      { class: "controls" },
      chooser("view", "View", views, crowded ? "cladogram" : "lengths"),
      chooser(
        "colour",
        "Colour",
        Object.entries(COLOURINGS).map(([key, { title }]) => [key, title]),
      ),
    ),
    buttons,
    body,
  );
  const draw = () => {
    redraw(buttons, treeButtons());
    // Less the width of a scroll bar.
    redraw(body, treeFigure(Math.max(280, body.clientWidth - 18)));
  };
  watch([...FOLDING_KEYS, "node", "pick", "find", "view", "colour"], draw);
  // A clade that is expanded by hand must stay in sight, so only a node that has just appeared is sought.
  let sought = null;
  watch([...FOLDING_KEYS, "node"], () => {
    const now = `${openNode()} ${topNode()} ${rowLimit()}`;
    if (now === sought || !document.querySelector("#tree-pane .open")) return;
    sought = now;
    scrollToOpenNode();
  });
  watchWidth(body, draw);
}
