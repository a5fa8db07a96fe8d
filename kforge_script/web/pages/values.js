// A value in the step-through view: short at a glance, whole when opened, and copied whole.
import { copyButton, element, number } from "./dom.js";

// Both ends, as two scripts or payees start alike.
export const shortHex = (hex) => (hex.length > 24 ? `${hex.slice(0, 14)}…${hex.slice(-8)}` : hex);

const isWhole = ({ hex, size }) => hex.length === 2 * size;
const copyOf = (value) => copyButton(value.name || "the value", value.hex, isWhole(value) ? "Copy" : "Copy start");

function glance(value) {
  const { hex, size, reading } = value;
  const bytes = size <= 8 ? hex && `0x${hex}` : isWhole(value) ? shortHex(hex) : `${hex.slice(0, 14)}…`;
  if (size <= 8) return [element("span.reading", reading), " ", element("span.dim", bytes)];
  return [bytes, " ", element("span.push", reading.slice(0, 60))];
}

function opening(mark, cells, whole, ...beside) {
  const details = element("details", element("summary", ...cells));
  details.ontoggle = () => details.children[1] ?? details.append(element(".whole", whole));
  return element(`.value.${mark}`, details, ...beside);
}

export function itemRow(value, position, mark = "", note = "") {
  const { name, hex, size } = value;
  const cells = [element("span.dim", position), element("span.named", name), element("span", ...glance(value)), element("span.dim", `${number(size)} B`)];
  const whole = isWhole(value) ? hex || "no bytes" : `${hex}… (the page keeps only its start)`;
  return opening(mark, cells, whole, copyOf(value), note ? element("span.note", note) : null);
}

export function factRow([name, text, copied]) {
  const brief = text.replace(/[0-9a-f]{25,}/g, shortHex).slice(0, 120);
  return opening("", [element("span"), element("span.named", name), element("span", brief)], text, copyButton(name, copied));
}

// One side of a comparison that failed, marked from the first byte that differs from `other`.
export function comparedRow(lead, value, other = value) {
  const { name, hex, size, reading } = value;
  let same = 0;
  while (same < hex.length && hex.slice(same, same + 2) === other.hex.slice(same, same + 2)) same += 2;
  const start = same < hex.length && same > 100 ? same - 20 : 0, end = start + 160;
  const bytes = [start ? "…" : "", hex.slice(start, Math.min(same, end)), element("mark", hex.slice(same, end)), end < 2 * size ? "…" : ""];
  const shown = size > 8 ? [...bytes, element("span.dim", ` ${reading}`)] : [element("b", reading), element("span.dim", hex && ` 0x${hex}`)];
  return element(".compared", element("span.dim", lead), element("span.named", name), element("span.bytes", ...shown), copyOf(value));
}
