// Finding nodes by their names, and the common ancestor of some tips.

import { button, html, link, note, paragraph, redraw } from "../common/elements.js";
import { setState, stateOf, watch } from "../common/state.js";
import { counted } from "../common/text.js";
import { commonAncestor, isTip, nameOf, NODES, TIP_COUNTS, TREE } from "./nodes.js";
import { pickedTips, reveal, showNode, togglePick } from "./selection.js";

const MOST_MATCHES_LISTED = 100;

// Newick has _ for a blank.
const plain = (name) => name.trim().toLowerCase().replaceAll("_", " ");
const PLAIN_NAMES = TREE.label.map(plain);

// Commas part several names. Among several, one that is a whole name stands for that node alone.
export function matchingNodes() {
  const typed = plain(stateOf("find") ?? "");
  const whole = (term) => NODES.filter((node) => PLAIN_NAMES[node] === term);
  const partial = (term) => NODES.filter((node) => PLAIN_NAMES[node].includes(term));
  if (typed === "") return [];
  const asTyped = [...new Set([...whole(typed), ...partial(typed)])];
  if (asTyped.length > 0) return asTyped;
  const terms = stateOf("find").split(",").map(plain).filter(Boolean);
  return [...new Set(terms.flatMap((term) => (whole(term).length > 0 ? whole(term) : partial(term))))];
}

// A name that fits nothing must not drop out of a common ancestor unseen.
function unmatchedTerms() {
  const typed = stateOf("find") ?? "";
  const isFound = (term) => PLAIN_NAMES.some((name) => name.includes(plain(term)));
  return isFound(typed) ? [] : typed.split(",").filter((term) => !isFound(term));
}

function showAncestorOf(tips) {
  setState({ pick: null });
  if (tips.length <= 4) tips.forEach(reveal);
  showNode(commonAncestor(tips));
}

function matchList() {
  const matches = matchingNodes();
  const tips = matches.filter(isTip);
  const picked = pickedTips();
  const item = (node) =>
    html(
      "li",
      {},
      html("input", {
        type: "checkbox",
        id: `pick-${node}`,
        "aria-label": `Pick ${nameOf(node)}`,
        checked: picked.includes(node),
        disabled: !isTip(node),
        onchange: () => togglePick(node),
      }),
      link(nameOf(node), () => showNode(node)),
    );
  const unmatched = unmatchedTerms();
  return [
    unmatched.map((term) => paragraph(`No name has “${term.trim()}” in it.`)),
    matches.length > 0 && [
      html("ul", { class: "scroll", id: "match-list" }, matches.slice(0, MOST_MATCHES_LISTED).map(item)),
      note(
        `${counted(matches.length, "match", "matches")}. `,
        matches.length > MOST_MATCHES_LISTED && `The first ${MOST_MATCHES_LISTED} are listed. `,
        tips.length > 1 &&
          unmatched.length === 0 &&
          button(`Common ancestor of these ${counted(tips.length, "sequence")}`, () => showAncestorOf(tips), {
            id: "common-ancestor",
            disabled: !TREE.rooted,
          }),
      ),
    ],
  ];
}

function pickList() {
  const picked = pickedTips();
  if (picked.length === 0) return [];
  const ancestor = commonAncestor(picked);
  const found = [
    "Their common ancestor is ",
    link(nameOf(ancestor), () => showNode(ancestor)),
    `, of ${counted(TIP_COUNTS[ancestor], "sequence")}.`,
  ];
  return paragraph(
    "Picked: ",
    picked.map((tip) => button(`${nameOf(tip)} ×`, () => togglePick(tip), { class: "small chip" })),
    " ",
    !TREE.rooted
      ? "A common ancestor needs a root."
      : picked.length > 1
        ? found
        : "Pick another, for their common ancestor.",
    " ",
    button("Clear", () => setState({ pick: null }), { class: "small" }),
  );
}

export function searchBox() {
  const field = html("input", {
    type: "search",
    id: "find",
    placeholder: "A name, or several with commas between them",
    autocomplete: "off",
    oninput: () => setState({ find: field.value || null }, { typed: true }),
    onchange: () => setState({}),
    onkeydown: ({ key }) => {
      const matches = matchingNodes();
      if (key !== "Enter" || matches.length === 0 || unmatchedTerms().length > 0) return;
      const isList = field.value.includes(",") && matches.length > 1 && matches.every(isTip) && TREE.rooted;
      if (isList) showAncestorOf(matches);
      else showNode(matches[0]);
    },
  });
  const [matches, picks] = [html("div", { id: "matches" }), html("div", { id: "picks" })];
  watch(["find", "pick"], () => {
    field.value = stateOf("find") ?? "";
    redraw(matches, matchList());
    redraw(picks, pickList());
  });
  return [html("label", { class: "find" }, "Find ", field), matches, picks];
}
