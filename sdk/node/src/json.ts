/**
 * JSON that keeps every number: an integer that a double cannot hold is a BigInt.
 *
 * Node 20's JSON neither shows a number's source nor writes raw text, so such numbers cross it
 * as strings that start with a mark which no payload can know.
 */

import { randomBytes } from "node:crypto";

export type JsonObject = Record<string, unknown>;

const MARK = randomBytes(12).toString("base64url");
const MARKED = new RegExp(`"${MARK}([^"]*)"`, "g");
const LONG_DIGITS = /\d{16}/;
const INTEGER = /^-?\d+$/;

export function decode(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString();
}

export function parse(text: string): unknown {
  return LONG_DIGITS.test(text) ? parseNumbers(text, isBigInteger, BigInt) : JSON.parse(text);
}

export function stringify(value: unknown): string {
  return write(value, (_key, item) => plain(item));
}

/** The JSON of `value`, which was parsed from `source`; or nothing, if it has not been changed. */
export function rewrite(source: string, value: unknown): string | undefined {
  const text = stringify(value);
  if (text === source) return undefined;
  const original = parseNumbers(
    source,
    (token) => isBigInteger(token) || String(Number(token)) !== token,
    (token) => (isBigInteger(token) ? BigInt(token) : new Spelling(token)),
  );
  if (text === stringify(original)) return undefined;
  // A number that is still in its place keeps its spelling: a host may tell 1.0 from 1.
  const originals = new Map<unknown, unknown>();
  return write(value, function (key, item) {
    const was = originals.size ? (originals.get(this) as JsonObject | undefined)?.[key] : original;
    if (was instanceof Spelling && Object.is(item, was.toJSON())) return MARK + was.token;
    if (typeof item === "object") originals.set(item, was);
    return plain(item);
  });
}

class Spelling {
  constructor(readonly token: string) {}

  toJSON(): number {
    return Number(this.token);
  }
}

function isBigInteger(token: string): boolean {
  return token.length > 15 && INTEGER.test(token) && !Number.isSafeInteger(Number(token));
}

/** Parses valid JSON, with `revive` making the value of each number that `wanted` picks. */
function parseNumbers(
  text: string,
  wanted: (token: string) => boolean,
  revive: (token: string) => unknown,
): unknown {
  const tokens = /"|-?\d[\d.eE+-]*/g;
  let marked = "";
  let copied = 0;
  for (let match; (match = tokens.exec(text));) {
    if (match[0] === '"') {
      tokens.lastIndex = endOfString(text, tokens.lastIndex);
    } else if (wanted(match[0])) {
      marked += `${text.slice(copied, match.index)}"${MARK}${match[0]}"`;
      copied = tokens.lastIndex;
    }
  }
  if (!copied) return JSON.parse(text);
  // Faster than a reviver. Assigning to "__proto__" is safe here, since it is an own key.
  const unmark = (item: unknown): unknown => {
    if (typeof item === "string" && item.startsWith(MARK)) return revive(item.slice(MARK.length));
    if (Array.isArray(item)) return item.map(unmark);
    if (typeof item === "object" && item !== null) {
      const fields = item as JsonObject;
      for (const key of Object.keys(fields)) fields[key] = unmark(fields[key]);
    }
    return item;
  };
  return unmark(JSON.parse(marked + text.slice(copied)));
}

/** A pattern for a whole string would overflow the stack on one with millions of escapes. */
function endOfString(text: string, start: number): number {
  for (let quote = text.indexOf('"', start); quote >= 0; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (text[quote - backslashes - 1] === "\\") backslashes++;
    if (backslashes % 2 === 0) return quote + 1;
  }
  return text.length;
}

function write(value: unknown, replacer: (this: unknown, key: string, item: unknown) => unknown) {
  if (value === undefined) throw new TypeError("undefined is not a JSON value");
  const text = JSON.stringify(value, replacer);
  return text.includes(MARK) ? text.replace(MARKED, "$1") : text;
}

function plain(item: unknown): unknown {
  switch (typeof item) {
    case "bigint":
      return MARK + item.toString();
    case "number":
      if (!Number.isFinite(item)) throw new TypeError(`${item} is not a JSON value`);
      return item;
    case "function":
    case "symbol":
      throw new TypeError(`a ${typeof item} is not a JSON value`);
    case "object": {
      if (item === null || Array.isArray(item)) return item;
      // JSON.stringify writes a Map or Headers as {}, and a guard would pass what it never saw.
      const tag = Object.prototype.toString.call(item);
      if (tag === "[object Object]") return item;
      throw new TypeError(`a ${tag.slice("[object ".length, -1)} is not a JSON value`);
    }
    default:
      return item;
  }
}
