// What the reader has chosen is kept in the address, after the #. So it survives a reload, and can be sent
// as a link.

let chosen = new URLSearchParams(location.hash.slice(1));
const watchers = [];

export const stateOf = (key) => chosen.get(key);
export const statesOf = (key) => chosen.getAll(key);

function runWatchers() {
  for (const watcher of watchers) {
    const now = JSON.stringify(watcher.keys.map(statesOf));
    if (now === watcher.seen) continue;
    watcher.seen = now;
    watcher.react();
  }
}

// Calls `react` now, and whenever one of these keys has changed.
export function watch(keys, react) {
  watchers.push({ keys, react });
  runWatchers();
}

// Each value is one text, a list of them, or null for none. A `step` is one that the Back button undoes.
// Browsers limit how often the address may change, so what is still being `typed` waits for the next change.
export function setState(changes, { step = false, typed = false } = {}) {
  for (const [key, value] of Object.entries(changes)) {
    chosen.delete(key);
    for (const item of [value ?? []].flat()) chosen.append(key, item);
  }
  if (!typed) history[step ? "pushState" : "replaceState"](null, "", `#${chosen}`);
  runWatchers();
}

addEventListener("hashchange", () => {
  chosen = new URLSearchParams(location.hash.slice(1));
  runWatchers();
});
