// Building the page. Whatever comes from the store goes in as a text node, never as markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat(2).filter((child) => child !== false && child != null));
  return node;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const count = (number) => Math.round(number).toLocaleString("en");
export const time = (text) => text?.replace("T", " ").slice(0, 19);
export const badge = (level, text) => html("span", { class: `badge ${level}` }, text);
export const card = (title, ...content) => html("section", {}, html("h2", {}, title), ...content);
export const figure = (label, value, level = "") =>
  html("div", { class: "figure" }, html("span", {}, label), html("b", { class: level }, value));

function scaled(number, steps) {
  const [unit, size] = steps.findLast(([, size]) => number >= size) ?? steps[0];
  return `${(number / size).toLocaleString("en", { maximumFractionDigits: 1 })} ${unit}`;
}

export const bytes = (number) => scaled(number, ["B", "KiB", "MiB", "GiB", "TiB"].map((unit, power) => [unit, 1024 ** power]));
export const age = (seconds) => (seconds == null ? "–" : scaled(seconds, [["s", 1], ["min", 60], ["h", 3600], ["days", 86400]]));

// Each column is a heading, a function of the row, and perhaps a class.
export function table(columns, rows, whenEmpty) {
  if (!rows.length) return html("p", { class: "quiet" }, whenEmpty);
  const heading = columns.map(([title, , kind]) => html("th", { class: kind === "number" && kind }, title));
  const line = (row) => html("tr", {}, columns.map(([, cell, kind]) => html("td", { class: kind }, html("div", {}, cell(row)))));
  return html("table", {}, html("thead", {}, html("tr", {}, heading)), html("tbody", {}, rows.map(line)));
}

export const choice = (label, options, chosen, choose) =>
  html(
    "select",
    { "aria-label": label, change: (event) => choose(event.target.value) },
    options.map((name) => html("option", { value: name, selected: name === chosen && "" }, name)),
  );
