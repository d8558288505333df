// Builds elements and writes figures. Strings only ever become text nodes.

function fill(node, attributes, children) {
  set(node, attributes);
  node.append(...children);
  return node;
}

export function set(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// write leaves equal text alone, so that a selection in it survives.
export function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function scaled(value, step, units) {
  let unit = 0;
  for (; value >= 999.5 && unit < units.length - 1; unit++) value /= step;
  return Number(value.toPrecision(value < 10 ? 2 : 3)) + units[unit];
}

export const count = (n) => scaled(n, 1000, ["", "k", "M", "G", "T"]);
export const bytes = (n) => scaled(n, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
export const percent = (share) => Math.round(100 * share) + "%";
export const plural = (n, one, many = one + "s") => `${n} ${n === 1 ? one : many}`;

export function seconds(s) {
  if (s >= 5400) return (s / 3600).toFixed(1) + " h";
  if (s >= 120) return Math.round(s / 60) + " min";
  return s === 0 ? "0" : scaled(s * 1e6, 1000, [" µs", " ms", " s"]);
}
