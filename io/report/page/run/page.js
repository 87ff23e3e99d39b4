// Puts the page of a cross-validation together.

import { fill, note, paragraph } from "../common/elements.js";
import { stateOf, watch } from "../common/state.js";
import { showModels } from "./models.js";
import { ROOT, TREE } from "./nodes.js";
import { overview } from "./overview.js";
import { showPanel } from "./panel.js";
import { searchBox } from "./search.js";
import { openNode, reveal } from "./selection.js";
import { SCORED_SEQUENCES, sequenceTable } from "./sequences.js";
import { showSites } from "./site_tables.js";
import { showTree } from "./tree.js";

const byId = (id) => document.getElementById(id);
const add = (id, ...children) => fill(byId(id), {}, children);

// The address holds the reader's choices, which a plain link to a section would replace.
for (const anchor of document.querySelectorAll("a[href^='#']")) {
  anchor.addEventListener("click", (event) => {
    event.preventDefault();
    document.querySelector(anchor.hash).scrollIntoView();
  });
}

// A link names only its node, which may lie deep in a collapsed clade.
watch(["node"], () => {
  const isLink = [...new URLSearchParams(location.hash.slice(1)).keys()].join() === "node";
  if (isLink && openNode() !== undefined && openNode() !== ROOT) reveal(openNode());
});
add("overview", overview());
add("search", searchBox());
showTree(byId("tree"));
add(
  "tree-notes",
  TREE.notes.map((text) => note(text)),
);
showPanel(byId("panel"));
showSites(byId("site-view"));
add(
  "sequences",
  SCORED_SEQUENCES.length > 0 ? sequenceTable() : paragraph("No sequence has been predicted yet."),
);
showModels();

// After a reload, the browser goes back to where the reader was.
if (stateOf("node") !== null && performance.getEntriesByType("navigation")[0].type === "navigate")
  byId("panel").scrollIntoView();
