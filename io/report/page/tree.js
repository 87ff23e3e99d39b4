// Viridis, which runs evenly in lightness.
const RAMP = [
  [68, 1, 84],
  [59, 82, 139],
  [33, 145, 140],
  [94, 201, 98],
  [240, 215, 30],
];
const TREE = { width: 1140, top: 64, row: 14, overview: 760 };

function rampColour(share) {
  const at = share * (RAMP.length - 1);
  const low = Math.min(Math.floor(at), RAMP.length - 2);
  return `rgb(${RAMP[low].map((value, channel) => Math.round(value + (at - low) * (RAMP[low + 1][channel] - value)))})`;
}

const isTip = (node) => DATA.tree.sequence[node] >= 0;
const rootNode = () => DATA.tree.parent.length - 1;

// Nodes are in postorder, so rows are settled going forwards and depths going backwards.
function treeLayout() {
  const { parent, length } = DATA.tree;
  const [row, first, last] = [[], [], []];
  let tips = 0;
  parent.forEach((above, node) => {
    row[node] = isTip(node) ? tips++ : (first[node] + last[node]) / 2;
    if (above < 0) return;
    first[above] ??= row[node];
    last[above] = row[node];
  });
  const depth = parent.map(() => 0);
  for (let node = rootNode() - 1; node >= 0; --node) depth[node] = depth[parent[node]] + length[node];
  return { row, depth, tips };
}

function treeKey(picture, unit, deepest, [low, high], perResidue) {
  for (let step = 0; step <= 50; ++step) {
    picture.append(
      svg("rect", { x: 20 + 6 * step, y: 20, width: 6.5, height: 10, fill: rampColour(step / 50) }),
    );
  }
  const bar = 10 ** Math.floor(Math.log10(deepest / 3));
  picture.append(
    svgText(20, 13, perResidue ? "Expected LnP per residue" : "Expected LnP", { "font-weight": "bold" }),
    svgText(20, 44, `${number(low, 2)}, least certain`),
    svgText(326, 44, `${number(high, 2)}, most certain`, { "text-anchor": "end" }),
    markers([{ x: 380, y: 25 }], { colour: GREY, shape: 0 }, 4),
    svgText(390, 29, "Ancestor"),
    markers([{ x: 465, y: 25 }], { colour: GREY, shape: 3 }, 3.5),
    svgText(475, 29, "Modern sequence"),
    rule(620, 25, 620 + bar * unit, 25, { stroke: INK }),
    svgText(620, 44, `Substitutions per site: ${+bar.toPrecision(1)}`),
  );
}

// The support of the branch above an ancestor, or nothing.
const supportOf = (node) => DATA.tree.support[node];

function treeFigure(named, onlyAncestors, perResidue) {
  const { parent, label, scaled, expected_lnp: expected } = DATA.tree;
  const { row, depth, tips } = treeLayout();
  const spacing = named ? TREE.row : Math.min(TREE.row, TREE.overview / tips);
  const deepest = largest(depth) || 1;
  const unit = (TREE.width - (named ? 330 : 50)) / deepest;
  const at = (node) => ({ x: 20 + depth[node] * unit, y: TREE.top + row[node] * spacing });
  const picture = drawing(TREE.width, TREE.top + tips * spacing + 10, "Tree coloured by expected LnP");
  const values = (perResidue ? DATA.tree.per_residue : expected).map((value, node) =>
    onlyAncestors && isTip(node) ? null : value,
  );
  const [low, high] = [smallest, largest].map((end) => end(values.filter(Number.isFinite)));
  const colour = (node) =>
    values[node] === null ? "#c8ced3" : rampColour(high > low ? (values[node] - low) / (high - low) : 1);
  treeKey(picture, unit, deepest, [low, high], perResidue);

  const branches = parent
    .slice(0, -1)
    .map(
      (above, node) =>
        `M${at(above).x.toFixed(1)},${at(above).y.toFixed(1)}V${at(node).y.toFixed(1)}H${at(node).x.toFixed(1)}`,
    );
  picture.append(svg("path", { d: branches.join(""), fill: "none", stroke: "#aab1b7", "stroke-width": 0.8 }));
  const radius = Math.max(2.2, Math.min(4.5, spacing * 0.6));
  const marks = parent.map((_, node) => {
    const place = at(node);
    picture.append(
      markers(
        [place],
        { colour: colour(node), shape: isTip(node) ? 3 : 0 },
        isTip(node) ? 0.8 * radius : radius,
      ),
    );
    if (named && isTip(node)) picture.append(svgText(place.x + 8, place.y + 4, shorten(label[node], 42)));
    return {
      ...place,
      click: () => openNode(node),
      tip: () =>
        `${label[node]}\n` +
        (isTip(node) ? "" : `${number(DATA.tree.likely_mistakes[node], 1)} likely mistakes\n`) +
        `Expected LnP ${number(expected[node], 1)}, or ${number(scaled[node])} of 100` +
        (supportOf(node) ? `\nSupport ${supportOf(node)}` : ""),
    };
  });
  pointAt(picture, marks);
  return figure(picture, null, true);
}

function treeSection() {
  const body = html("div");
  const draw = () =>
    body.replaceChildren(treeFigure(names.checked, onlyAncestors.checked, perResidue.checked));
  const [names, onlyAncestors, perResidue] = ["names", "only-ancestors", "per-residue"].map((id) =>
    html("input", { type: "checkbox", id, onchange: draw }),
  );
  names.checked = DATA.names.length <= 60;
  draw();
  return [
    html(
      "p",
      {},
      `Each node is coloured by its expected LnP under ${shownLabel()}. Dark regions are poorly known, and more ` +
        "sequences there would help most. Point at a node for its name, and click for its sequence.",
    ),
    ...DATA.tree.notes.map((note) => html("p", {}, note)),
    DATA.tree.rooted
      ? null
      : html(
          "p",
          { class: "note" },
          "The leftmost node has three branches or more, as in an unrooted tree, so it may not be " +
            "the family's ancestor. Give esr report a root with --outgroup, --midpoint or --mad.",
        ),
    html(
      "div",
      { class: "controls" },
      html("label", {}, names, " Show the names of the sequences"),
      html("label", {}, onlyAncestors, " Colour only the ancestors"),
      html("label", {}, perResidue, " Per residue, so that fragments do not look certain"),
    ),
    body,
  ];
}
