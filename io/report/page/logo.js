const LOGO = { perRow: 70, step: 16, left: 12, height: 48, row: 98, top: 8 };
const RESIDUE_COLOURS = [
  ["DE", "#d55e00"],
  ["KRH", "#0072b2"],
  ["STNQ", "#009e73"],
  ["GPC", "#cc79a7"],
];
const residueColour = (letter) => RESIDUE_COLOURS.find(([group]) => group.includes(letter))?.[1] ?? INK;
// The grammar is in io/report/logos.hpp.
const LOGO_COLUMN = /([-.A-Z])(\d\d)?((?:[a-z]\d\d)*)(\?)?(?:~(\d\d))?(?:!([a-z]\d\d))?/g;

const lacksStart = (node) => DATA.tree.added_methionine[node] && DATA.logos[node].match(/[A-Z]/)[0] !== "M";

function readLogo(node) {
  const residue = (code) => ({ letter: code[0].toUpperCase(), percent: Number(code.slice(1)) });
  // An added methionine may have no column.
  let position = lacksStart(node) ? 1 : 0;
  return [...DATA.logos[node].matchAll(LOGO_COLUMN)].map(
    ([, first, share, rest, doubt, presence, truth], index) => ({
      column: index + 1,
      position: first === "-" ? null : ++position,
      residues: "-.".includes(first)
        ? []
        : [first + (share ?? 100), ...(rest.match(/.../g) ?? [])].map(residue),
      doubt: Boolean(doubt),
      presence: presence ? Number(presence) : null,
      truth: truth ? residue(truth) : null,
    }),
  );
}

// Numbers the sites by alignment column, or by the residues of a node; 45+2 is the second column after its 45th.
function numberSites(sites, reference) {
  const guide = reference === null ? null : readLogo(reference);
  let [last, inserted] = [0, 0];
  sites.forEach((site, index) => {
    const position = guide ? guide[index].position : site.column;
    [last, inserted] = position === null ? [last, inserted + 1] : [position, 0];
    site.number = inserted === 0 ? String(last) : `${last}+${inserted}`;
  });
}

const residueText = ({ letter, percent: share }) => `${letter} ${share === 0 ? "<1" : share}%`;
const isMarked = (site) => site.doubt || site.presence !== null || site.truth !== null;

function drawSite(picture, site, x, y) {
  if (isMarked(site)) {
    picture.append(
      svg("rect", {
        class: "marked",
        x,
        y: y - 2,
        width: LOGO.step,
        height: LOGO.height + 18,
        fill: "#fdeec2",
      }),
    );
  }
  let top = y;
  for (const { letter, percent: share } of site.residues) {
    const height = (share / 100) * LOGO.height;
    top += height;
    picture.append(
      svgText(0, 0, letter, {
        transform: `translate(${x + LOGO.step / 2},${top.toFixed(1)}) scale(1,${(height / 19).toFixed(3)})`,
        fill: residueColour(letter),
        "text-anchor": "middle",
        "font-size": 24,
        "font-weight": "bold",
        "font-family": "'DejaVu Sans Mono', Menlo, Consolas, monospace",
      }),
    );
  }
  const below = site.truth?.letter ?? (site.presence === null ? site.doubt && "?" : "±");
  const centred = { "text-anchor": "middle" };
  if (below)
    picture.append(
      svgText(x + LOGO.step / 2, y + LOGO.height + 13, below, {
        ...centred,
        "font-size": 12,
        "font-weight": "bold",
      }),
    );
  if (site.residues.length === 0)
    picture.append(svgText(x + LOGO.step / 2, y + LOGO.height / 2, site.position ? "·" : "–", centred));
}

function logoFigure(node, sites) {
  const shown = sites.filter((site) => site.position !== null || site.presence !== null);
  const rows = Math.max(1, Math.ceil(shown.length / LOGO.perRow));
  const picture = drawing(TREE.width, LOGO.top + rows * LOGO.row, `Logo of ${DATA.tree.label[node]}`);
  pointAt(
    picture,
    shown.map((site, index) => {
      const x = LOGO.left + LOGO.step * (index % LOGO.perRow);
      const y = LOGO.top + 12 + LOGO.row * Math.floor(index / LOGO.perRow);
      drawSite(picture, site, x, y);
      if (index % 10 === 0)
        picture.append(
          rule(x, y - 14, x, y - 2, { stroke: GREY }),
          svgText(x + 3, y - 5, site.number, { fill: GREY }),
        );
      const tip = () =>
        [
          `Site ${site.number}, column ${site.column}`,
          site.residues.map(residueText).join(", "),
          site.truth && `True: ${residueText(site.truth)}`,
          site.presence !== null && `Present: ${site.presence}%`,
        ]
          .filter(Boolean)
          .join("\n");
      return { x: x + LOGO.step / 2, y: y + LOGO.height / 2, reachY: LOGO.height / 2, tip };
    }),
  );
  const marks = isTip(node)
    ? "Shaded sites are mistakes, with the true residue below."
    : "Shaded sites are in doubt: ? if the best residue has under 80%, ± if there may or may not be a residue.";
  const floor =
    DATA.logo_floor < 1
      ? `Residues under ${percent(DATA.logo_floor, 0)} are left out.`
      : "Only the best residue is shown, to keep this file small.";
  return figure(
    picture,
    `A letter's height is its probability, and columns with a sure gap are skipped. ${marks} ${floor}`,
    true,
  );
}

function nodeSentence(node) {
  const {
    label,
    sequence,
    residues,
    average_probability: probability,
    expected_mistakes: mistakes,
    likely_mistakes: likely,
    likely_low: low,
    likely_high: high,
    overconfident,
    doubtful_indels: indels,
    added_methionine: added,
  } = DATA.tree;
  if (!isTip(node)) {
    return (
      `${label[node]} is an ancestor of ${number(residues[node])} residues, of which about ${number(likely[node], 1)} ` +
      `are likely to be wrong (90% interval ${low[node]} to ${high[node]}). ${shownLabel()} gives its most probable ` +
      `sequence an average probability of ${percent(probability[node])}, and so expects ${number(mistakes[node], 1)} mistakes` +
      (overconfident[node] ? ": that model is overconfident here, and marks too few sites as doubtful." : ".") +
      (indels[node] ? ` Insertions or deletions in doubt: ${indels[node]}.` : "") +
      (added[node] ? " Its first methionine was added." : "") +
      (supportOf(node)
        ? ` Its expected LnP is ${number(DATA.tree.expected_lnp[node], 1)}, and its branch has ${DATA.tree.support_kind} ${supportOf(node)}.`
        : "")
    );
  }
  const values = DATA.models[DATA.shown_model].schemes[DATA.shown_scheme]?.by_sequence;
  const of = (name, decimals) => number(values?.[name][sequence[node]] ?? 0, decimals);
  return (
    `${label[node]} is a modern sequence. Its reconstruction makes ${of("mistakes")} mistakes in ${of("residues")} ` +
    `residues, where ${of("expected_mistakes", 1)} were expected (${shownSource()}).`
  );
}

function siteTable(node, sites) {
  const marked = sites.filter(isMarked);
  if (marked.length === 0) return null;
  return html(
    "details",
    { id: "sites" },
    html("summary", {}, `${isTip(node) ? "Mistakes" : "Doubtful sites"} (${marked.length})`),
    table(marked, [
      ["Site", (site) => site.number],
      ["Column", (site) => site.column],
      ["Most probable", (site) => site.residues.slice(0, 1).map(residueText).join("") || "gap"],
      ["Next", (site) => site.residues.slice(1, 4).map(residueText).join(", ")],
      isTip(node)
        ? ["True", (site) => residueText(site.truth)]
        : ["Present", (site) => (site.presence === null ? "" : `${site.presence}%`)],
    ]),
  );
}

function nodeView(node, numbering) {
  if (!DATA.logos[node]) {
    return [
      html(
        "p",
        {},
        `This file has no room for ${DATA.tree.label[node]}. esr asr --node writes its sequences and doubtful sites.`,
      ),
    ];
  }
  const sites = readLogo(node);
  numberSites(sites, numbering === "column" ? null : Number(numbering === "own" ? node : numbering));
  return [
    html("p", { id: "about" }, nodeSentence(node)),
    logoFigure(node, sites),
    siteTable(node, sites),
    isTip(node)
      ? null
      : html(
          "pre",
          { id: "smp" },
          (lacksStart(node) ? "M" : "") + sites.map((site) => site.residues[0]?.letter ?? "").join(""),
        ),
  ];
}

function showNode() {
  const view = nodeView(
    Number(document.getElementById("node").value),
    document.getElementById("numbering").value,
  );
  document.getElementById("node-view").replaceChildren(...view.filter(Boolean));
}

function openNode(node) {
  document.getElementById("node").value = node;
  showNode();
  document.getElementById("logo").scrollIntoView();
}

function openSequence(name) {
  openNode(DATA.tree.label.indexOf(name));
}

function logoSection() {
  const order = new Intl.Collator("en", { numeric: true }).compare;
  const options = (tips) =>
    DATA.tree.label
      .map((name, node) => [node, name])
      .filter(([node]) => isTip(node) === tips)
      .sort((a, b) => order(a[1], b[1]));
  const numberings = [
    ["column", "alignment columns"],
    ["own", "its own residues"],
    ...options(true).filter(([node]) => DATA.logos[node]),
  ];
  return [
    html(
      "div",
      { class: "controls" },
      chooser("node", "Ancestor or sequence", [...options(false), ...options(true)], rootNode(), showNode),
      chooser("numbering", "Number sites by", numberings, "column", showNode),
    ),
    html("div", { id: "node-view" }),
  ];
}
