// What io/report/data.cpp and node_data.cpp have put in the page.

export const DATA = JSON.parse(document.getElementById("data").textContent);

// A section's fields as one object for each row.
export function rowsOf(section) {
  const names = Object.keys(section ?? {});
  return (section?.[names[0]] ?? []).map((_, row) =>
    Object.fromEntries(names.map((name) => [name, section[name][row]])),
  );
}

// Math.max(...values) overflows the stack on a long list.
export const largest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
export const smallest = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);

export function quantile(values, share) {
  return [...values].sort((a, b) => a - b)[Math.round(share * (values.length - 1))];
}
