// What leaves the page: text for the clipboard, and files.

import { DATA } from "./data.js";
import { button, drawing, fill, GREY, html, svgText } from "./elements.js";
import { slug, wrapped } from "./text.js";

// Marks a part of the page as being about these things, each {text, name}: a node, a model, a scheme. The
// files that are saved from within it say so, and have the names in their own.
const SUBJECTS = new WeakMap();
export function about(element, ...subjects) {
  SUBJECTS.set(element, subjects);
  return element;
}

export const subject = (kind, name) => ({ text: `${kind} ${name}`, name: slug(name) });

const subjectsOf = (element) =>
  element ? [...subjectsOf(element.parentElement), ...(SUBJECTS.get(element) ?? [])] : [];

// `content` gets the subjects, and gives the file's text.
export function saveButton(text, title, ending, content) {
  const save = ({ target }) => {
    const subjects = subjectsOf(target);
    const parts = [slug(DATA.store.replace(/\.h5$/, "")), ...subjects.map(({ name }) => name), slug(title)];
    const href = URL.createObjectURL(new Blob([content(subjects)], { type: "application/octet-stream" }));
    html("a", { href, download: `${parts.join("_")}.${ending}` }).click();
  };
  return button(text, save, { class: `small save-${ending}` });
}

export function copyButton(text, content) {
  const copy = async ({ target }) => {
    try {
      await navigator.clipboard.writeText(content());
      target.textContent = "Copied";
      setTimeout(() => (target.textContent = text), 2000);
    } catch {
      target.textContent = "Not copied: the browser refused";
    }
  };
  return button(text, copy, { class: "small copy" });
}

// The pictures one under another, and then the sentences.
function svgFile(pictures, title, sentences) {
  const width = pictures[0].width.baseVal.value;
  let y = 0;
  const copies = pictures.map((picture) => {
    const copy = fill(picture.cloneNode(true), { y }, []);
    y += picture.height.baseVal.value;
    return copy;
  });
  const lines = sentences.flatMap((sentence) => wrapped(sentence, Math.floor(width / 6)));
  const footer = lines.map((line, index) => svgText(4, y + 14 + 13 * index, line, { fill: GREY }));
  const whole = fill(drawing(width, y + 8 + 13 * lines.length, title), { "font-size": 10 }, [copies, footer]);
  return new XMLSerializer().serializeToString(whole);
}

// A picture that saves as SVG, with its caption and any `key`. With a `pane`, it scrolls in one of that id.
export function figure(picture, caption, { key, pane } = {}) {
  const title = picture.getAttribute("aria-label");
  const content = (subjects) => {
    const source = [DATA.store, ...subjects.map(({ text }) => text)].join("; ");
    return svgFile(
      [key, picture].filter(Boolean),
      title,
      [caption, `${title}. From ${source}.`].filter(Boolean),
    );
  };
  return html(
    "figure",
    {},
    key,
    pane ? html("div", { class: "scroll", id: pane }, picture) : picture,
    html("figcaption", {}, caption, " ", saveButton("Save SVG", title, "svg", content)),
  );
}
