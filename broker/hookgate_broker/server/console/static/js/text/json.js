/**
 * Reads valid JSON as text. `JSON.parse` would round large numbers and reorder keys, and then the
 * person would approve something other than what runs.
 */

const PUNCTUATION = "{}[],:";
const SPACE = " \t\r\n";
const MAX_INDENT = 12;
// Far more than a card shows one by one. It shows a value with so many as one text.
const MAX_PIECES = 2000;
const MAX_INDENTED_LENGTH = 2_000_000;

/**
 * Calls `visit` with the bounds of each token.
 * @param {string} json
 * @param {(start: number, end: number) => void} visit
 */
function eachToken(json, visit) {
  let start = 0;
  while (start < json.length) {
    let end = start + 1;
    if (json[start] === '"') {
      end = closingQuote(json, start) + 1;
    } else if (!isDelimiter(json[start])) {
      while (end < json.length && !isDelimiter(json[end])) end += 1;
    }
    if (!SPACE.includes(json[start])) visit(start, end);
    start = end;
  }
}

/** @param {string} character */
function isDelimiter(character) {
  return PUNCTUATION.includes(character) || SPACE.includes(character);
}

/**
 * @param {string} json
 * @param {number} opening
 */
function closingQuote(json, opening) {
  let at = opening + 1;
  while (at < json.length && json[at] !== '"') at += json[at] === "\\" ? 2 : 1;
  return at;
}

/**
 * What stands between the commas and colons of an object or an array. Of a huge one, only the start.
 * @param {string} json
 */
function pieces(json) {
  /** @type {string[]} */
  const found = [];
  let depth = 0;
  let start = 0;
  for (let at = 0; at < json.length && found.length < MAX_PIECES; at++) {
    const character = json[at];
    if (character === '"') {
      at = closingQuote(json, at);
    } else if (character === "{" || character === "[") {
      depth += 1;
      if (depth === 1) start = at + 1;
    } else {
      const closes = character === "}" || character === "]";
      if (depth === 1 && (closes || character === "," || character === ":")) {
        found.push(json.slice(start, at).trim());
        start = at + 1;
      }
      if (closes) depth -= 1;
    }
  }
  return found.filter(Boolean);
}

/**
 * An object's first 1,000 keys, each with its value as JSON. Any other value has no members.
 * @param {string} json
 * @returns {Map<string, string>}
 */
export function members(json) {
  const flat = json.trimStart().startsWith("{") ? pieces(json) : [];
  const found = new Map();
  for (let at = 0; at < flat.length; at += 2) found.set(JSON.parse(flat[at]), flat[at + 1]);
  return found;
}

/**
 * An array's first 2,000 items, as JSON. Any other value has no items.
 * @param {string} json
 */
export function items(json) {
  return json.startsWith("[") ? pieces(json) : [];
}

/**
 * The text of a JSON string, or null for any other value.
 * @param {string | undefined} json
 * @returns {string | null}
 */
export function stringOf(json) {
  return json?.startsWith('"') ? JSON.parse(json) : null;
}

/**
 * One value a line, with letters in place of their `\u` escapes. A huge text is left as it is.
 * @param {string} json
 */
export function indented(json) {
  if (json.length > MAX_INDENTED_LENGTH) return json;
  /** @type {string[]} */
  const parts = [];
  const breaks = Array.from({ length: MAX_INDENT + 1 }, (_, depth) => "\n" + "  ".repeat(depth));
  let depth = 0;
  let previous = "";
  eachToken(json, (start, end) => {
    const token = json.slice(start, end);
    const opened = previous === "{" || previous === "[";
    const closes = token === "}" || token === "]";
    if (closes) depth -= 1;
    if (previous === "," || opened !== closes) parts.push(breaks[Math.min(depth, MAX_INDENT)]);
    if (token === ":") parts.push(": ");
    else parts.push(token.includes("\\") ? JSON.stringify(JSON.parse(token)) : token);
    if (token === "{" || token === "[") depth += 1;
    previous = token;
  });
  return parts.join("");
}

/**
 * A string as its own text, and any other value as indented JSON.
 * @param {string} json
 */
export function readable(json) {
  return stringOf(json) ?? indented(json);
}
