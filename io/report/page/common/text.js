// Numbers and names as text.

export function number(value, decimals = 0) {
  if (!Number.isFinite(value)) return "n/a";
  const shown = Number(value.toFixed(decimals)) || 0;
  return shown
    .toLocaleString("en-US", { minimumFractionDigits: decimals, maximumFractionDigits: decimals })
    .replace("-", "−");
}

export const percent = (value, decimals = 1) =>
  Number.isFinite(value) ? `${number(100 * value, decimals)}%` : "n/a";

export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
export const listed = (items) => new Intl.ListFormat("en-GB").format(items);
export const inNameOrder = new Intl.Collator("en", { numeric: true }).compare;

// Cuts out the middle, as long names tend to differ at one end.
export function shorten(text, most) {
  const letters = [...text];
  if (letters.length <= most) return text;
  const end = Math.floor(most / 3);
  return [...letters.slice(0, most - end - 1), "…", ...letters.slice(-end)].join("");
}

// Lines of so many characters at most, broken at a blank where there is one.
export function wrapped(text, most) {
  const line = new RegExp(`.{1,${most}}(?:\\s+|$)|.{1,${most}}`, "gsu");
  return (text.match(line) ?? [""]).map((part) => part.trim());
}

// Fit for a file's name.
export const slug = (text) =>
  [...text.replace(/[^\p{L}\p{N}+_]+/gu, "-").replace(/^-|-$/g, "")].slice(0, 60).join("");

export const shellWord = (word) =>
  /^[\w+,./:=@%-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
