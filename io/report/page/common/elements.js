// Text reaches the page only as text nodes, never as markup.

import { setState, stateOf, watch } from "./state.js";

export const INK = "#1d2329";
export const GREY = "#6b747c";

// Children may be nested in lists. Those that are false, null or undefined are left out.
export function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) element.append(child);
  }
  return element;
}

export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export const paragraph = (...children) => html("p", {}, children);
export const note = (...children) => html("p", { class: "note" }, children);
export const warning = (...children) => html("p", { class: "warning" }, children);
export const button = (text, onclick, attributes = {}) => html("button", { ...attributes, onclick }, text);
export const link = (text, onclick) => button(text, onclick, { class: "link" });

// Replaces what an element holds. The page, and each pane in it that has an id, keep their scroll and focus.
export function redraw(element, ...children) {
  const panes = [...element.querySelectorAll(".scroll[id]")].map((pane) => [
    pane.id,
    pane.scrollLeft,
    pane.scrollTop,
  ]);
  const [focused, top] = [document.activeElement?.id, scrollY];
  element.replaceChildren(fill(new DocumentFragment(), {}, children));
  for (const [id, ...place] of panes) document.getElementById(id)?.scrollTo(...place);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  scrollTo(scrollX, top);
}

// A menu whose choice is kept under its id. Options are [value, text] pairs.
export function chooser(id, label, options, byDefault = options[0][0]) {
  const select = html(
    "select",
    { id, onchange: () => setState({ [id]: select.value }) },
    options.map(([value, text]) => html("option", { value }, text)),
  );
  watch([id], () => {
    select.value = options.some(([value]) => value === stateOf(id)) ? stateOf(id) : byDefault;
  });
  return html("label", {}, `${label} `, select);
}

export function svgText(x, y, text, attributes = {}) {
  // XML has no way to write control characters.
  return svg("text", { x, y, ...attributes }, String(text).replace(/\p{Cc}/gu, " "));
}

// Styles are attributes, so that a saved picture looks the same without the page.
export function drawing(width, height, title) {
  return svg(
    "svg",
    {
      viewBox: `0 0 ${width} ${height}`,
      width,
      height,
      role: "img",
      "aria-label": title.replace(/\p{Cc}/gu, " "),
      fill: INK,
      "font-family": "Helvetica, Arial, sans-serif",
      "font-size": 11,
    },
    svg("rect", { width, height, fill: "#fff" }),
  );
}

// One listener serves thousands of marks, each {x, y, tip} and optionally {reachX, reachY, click}.
export function pointAt(picture, marks) {
  const tooltip = document.getElementById("tooltip");
  const nearest = (event) => {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(picture.getScreenCTM().inverse());
    let [best, least] = [null, 10];
    for (const mark of marks) {
      const distance = Math.hypot(
        Math.max(0, Math.abs(mark.x - at.x) - (mark.reachX ?? 0)),
        Math.max(0, Math.abs(mark.y - at.y) - (mark.reachY ?? 0)),
      );
      if (distance < least) [best, least] = [mark, distance];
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
  picture.addEventListener("click", (event) => {
    const mark = nearest(event);
    if (!mark?.click) return;
    tooltip.hidden = true;
    mark.click();
  });
}

// Calls `react` when an element's width has changed, as when a phone is turned.
export function watchWidth(element, react) {
  let width = element.clientWidth;
  addEventListener("resize", () => {
    if (element.clientWidth === width) return;
    width = element.clientWidth;
    react();
  });
}
