/** Finds the parts of a text that a reader could not see, or would see in the wrong order. */

import { count, number } from "../ui/format.js";

/**
 * @typedef {object} Segment
 * @property {"plain" | "invisible" | "padding" | "right-to-left"} kind
 * @property {string} text The characters themselves.
 */

// Controls, format characters, odd spaces, and letters that are drawn as nothing.
const INVISIBLE = String.raw`(?![ \t\n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc]`;
// Accents in a pile are drawn over the lines above and below.
const PILE = String.raw`\p{M}{6,}`;
// More white space than indented code has.
const PADDING = String.raw`[ \t]{40,}|\t{10,}|\n(?:[ \t]*\n){4,}`;
const RIGHT_TO_LEFT = String.raw`[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]`;
const SPECIAL = new RegExp(
  String.raw`(?<invisible>${INVISIBLE})\k<invisible>*|(?<padding>${PADDING}|${PILE})|(?:(?!${INVISIBLE}|${PILE})${RIGHT_TO_LEFT})+`,
  "gu",
);

/** @type {Record<string, string>} */
const NAMES = { "\0": "NUL", "\b": "BS", "\r": "CR", "\x1b": "ESC", "\x7f": "DEL" };

/**
 * Joined in order, the segments give the text back.
 * @param {string} text
 * @returns {Segment[]}
 */
export function segments(text) {
  /** @type {Segment[]} */
  const found = [];
  let end = 0;
  for (const match of text.matchAll(SPECIAL)) {
    found.push({ kind: "plain", text: text.slice(end, match.index) });
    found.push({ kind: kindOf(match), text: match[0] });
    end = match.index + match[0].length;
  }
  found.push({ kind: "plain", text: text.slice(end) });
  return found.filter((segment) => segment.text);
}

/**
 * @param {RegExpMatchArray} match
 * @returns {Segment["kind"]}
 */
function kindOf(match) {
  if (match.groups?.invisible) return "invisible";
  return match.groups?.padding ? "padding" : "right-to-left";
}

/**
 * What to show in place of an invisible character, or of padding.
 * @param {Segment} segment
 */
export function nameOf({ kind, text }) {
  if (kind === "padding") {
    if (text.trim()) return count([...text].length, "accent");
    const lines = text.split("\n").length - 2;
    if (lines > 0) return count(lines, "blank line");
    return count(text.length, text.includes(" ") ? "space" : "tab");
  }
  const point = text.codePointAt(0) ?? 0;
  const character = String.fromCodePoint(point);
  const name = NAMES[character] ?? `U+${point.toString(16).toUpperCase().padStart(4, "0")}`;
  const times = text.length / character.length;
  return times === 1 ? name : `${name} × ${number(times)}`;
}
