// Building blocks. Text reaches the page only as text nodes and attribute values, never as markup.

const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function refill(node, ...children) {
  node.replaceChildren();
  filled(node, {}, children);
}

const formats = new Map();

function figure(number, places = 0, signDisplay = "negative") {
  const key = places + signDisplay;
  if (!formats.has(key)) {
    const digits = { minimumFractionDigits: places, maximumFractionDigits: places };
    formats.set(key, new Intl.NumberFormat("en", { ...digits, signDisplay }));
  }
  return number === null ? "–" : formats.get(key).format(number).replace("-", "−");
}

const signed = (number, places) => figure(number, places, "exceptZero");
const counted = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
const clamp = (number, low, high) => Math.min(Math.max(number, low), high);
const tone = (amount) => (amount < 0 ? "down" : "up");

function extent(numbers) {
  return numbers.reduce(([a, b], n) => [Math.min(a, n), Math.max(b, n)], [Infinity, -Infinity]);
}

/** A bar from `from` to `to` on the scale `[low, high]`, and a thin line for any range. */
function bar([low, high], from, to, range) {
  const x = (amount) => `${1 + 98 * clamp((amount - low) / (high - low || 1), 0, 1)}%`;
  const line = (style, a, b) =>
    svg("line", { class: style, x1: x(a), x2: x(b), y1: "50%", y2: "50%" });
  return svg(
    "svg",
    { class: "bar", "aria-hidden": true },
    svg("line", { class: "zero", x1: x(0), x2: x(0), y2: "100%" }),
    line(`solid ${tone(to - from)}`, from, to),
    range && line("range", ...range),
  );
}
