// Where each drawn node goes. A tip or a collapsed clade has a row. An ancestor stands between the rows of its
// children's clades, and not halfway between the children: so no two dots meet, however short the branches.

import { CHILDREN, cladeOf, isTip, TREE } from "./nodes.js";

export const TREE_ROW = 18;

// By node: its distance from the top, and that from it to its furthest tip.
function depthsAndHeights(top) {
  const clade = cladeOf(top);
  const [depth, height] = [{ [top]: 0 }, {}];
  for (const node of clade)
    height[node] = CHILDREN[node].reduce(
      (most, child) => Math.max(most, height[child] + TREE.length[child]),
      0,
    );
  for (const node of clade.slice(0, -1).reverse()) depth[node] = depth[TREE.parent[node]] + TREE.length[node];
  return { depth, height };
}

// Whether most inner branches are too short to see, as among close sequences.
export function isCrowded(top, unfolded) {
  const { height } = depthsAndHeights(top);
  const short = [...unfolded].filter((node) => node !== top && TREE.length[node] < height[top] / 100);
  return short.length > unfolded.size / 2;
}

// A cladogram counts the levels that are drawn, and lines up its rows at the right.
function levels(top, unfolded) {
  const level = {};
  for (const node of cladeOf(top)) {
    const below = unfolded.has(node) ? CHILDREN[node].map((child) => level[child] + 1) : [];
    level[node] = below.reduce((a, b) => Math.max(a, b), isTip(node) ? 0 : 1);
  }
  return level;
}

// Gives the drawn nodes as {node, x, y, end, isRow}, from the top of the picture down. `end` is the x of a
// clade's furthest tip. An ancestor among the `labelled` gets a row for its name.
export function layOutTree({ top, unfolded, labelled, cladogram, left, right }) {
  const { depth, height } = depthsAndHeights(top);
  const level = levels(top, unfolded);
  const unit = (right - left) / ((cladogram ? level[top] : height[top]) || 1);
  const places = [];
  let y = 4;
  // A tree may be too deep for recursion. Each step is a clade to walk, or an ancestor to place.
  for (const steps = [{ node: top, walk: true }]; steps.length > 0;) {
    const { node, walk } = steps.pop();
    if (walk && unfolded.has(node)) {
      const next = CHILDREN[node].map((child) => ({ node: child, walk: true }));
      next.splice(Math.ceil(next.length / 2), 0, { node, walk: false });
      for (const step of next.reverse()) steps.push(step);
      continue;
    }
    // A node with one child shares its gap with another ancestor.
    const room = walk || labelled.has(node) || CHILDREN[node].length === 1 ? TREE_ROW : 0;
    const x = cladogram ? right - level[node] * unit : left + depth[node] * unit;
    places.push({ node, x, y: y + room / 2, end: cladogram ? right : x + height[node] * unit, isRow: walk });
    y += room;
  }
  return { places, unit, bottom: y + 4 };
}
