/** Shows text from an agent or a plugin. All such text goes through here. */

import { h } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { nameOf, segments } from "./segments.js";

const LINE_LIMIT = 600;

/**
 * The text as nodes, with a visible mark for each invisible character and for padding.
 * @param {string} text
 * @returns {(Node | string)[]}
 */
export function marked(text) {
  return segments(text).flatMap((segment) => {
    if (segment.kind === "plain") return [segment.text];
    // On its own, a right-to-left word cannot change places with its neighbours.
    if (segment.kind === "right-to-left") return [h("bdi", {}, segment.text)];
    const mark = h("span", `mark ${segment.kind}`, nameOf(segment));
    return segment.text.includes("\n") ? ["\n", mark, "\n"] : [mark];
  });
}

/**
 * A name or a summary, on one line. A very long one loses its middle, and says so.
 * @param {string} text
 * @param {string} [className]
 */
export function inert(text, className = "") {
  const element = h("span", `inert ${className}`);
  if (text.length <= LINE_LIMIT) {
    element.append(...oneLine(text));
  } else {
    const kept = LINE_LIMIT / 2;
    const gap = h("span", "mark padding", count(text.length - 2 * kept, "more character"));
    element.append(...oneLine(text.slice(0, kept)), gap, ...oneLine(text.slice(-kept)));
  }
  return element;
}

/** @param {string} text */
function oneLine(text) {
  const nodes = marked(text).map((node) => (typeof node === "string" ? node.split(/(\n)/) : node));
  return nodes.flat().map((node) => (node === "\n" ? h("span", "mark newline", "↵") : node));
}

/**
 * The same marks as a string, for an attribute or an option.
 * @param {string} text
 */
export function printable(text) {
  const parts = segments(text.slice(0, LINE_LIMIT)).map((segment) => {
    const unseen = segment.kind === "invisible" || segment.kind === "padding";
    return unseen ? `[${nameOf(segment)}]` : segment.text;
  });
  return parts.join("");
}
