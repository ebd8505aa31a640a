/**
 * JSON that keeps every number: an integer that a double cannot hold is a BigInt.
 *
 * Node 20's JSON neither shows a number's source nor writes raw text, so such numbers cross it
 * as strings that start with a mark which no payload can know.
 */

import { randomBytes } from "node:crypto";

import { respelled, Spelling } from "./spelling.js";

export type JsonObject = Record<string, unknown>;

const MARK = randomBytes(12).toString("base64url");
const MARKED = new RegExp(`"${MARK}([^"]*)"`, "g");
const LONG_DIGITS = /\d{16}/;
const INTEGER = /^-?\d+$/;

const REMEMBERED = 100_000;

const logged = new Set<string>(); // The BigInts that a handler's own `JSON.stringify` has written.
let writing = false; // Whether the `JSON.stringify` that is running is ours.

export function decode(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString();
}

export function parse(text: string): unknown {
  return LONG_DIGITS.test(text) ? parseNumbers(text, isBigInteger, BigInt) : JSON.parse(text);
}

export function stringify(value: unknown): string {
  if (value === undefined) throw new TypeError("undefined is not a JSON value");
  const text = write(value);
  return text.includes(MARK) ? text.replace(MARKED, "$1") : text;
}

/** The JSON of `value`, which was parsed from `source`; or nothing, if it has not been changed. */
export function rewrite(source: string, value: unknown): string | undefined {
  let text = stringify(value);
  if (text === source) return undefined;
  if (logged.size && LONG_DIGITS.test(source)) text = withBigIntsBack(source, text);
  const unchanged = stringify(parse(source));
  if (text === unchanged) return undefined;
  if (source === unchanged) return text; // Every number was spelled as JavaScript spells it.
  return stringify(respelled(parseSpelled(source), parseSpelled(text), asRead));
}

/**
 * Lets `JSON.stringify` write a BigInt, as a string of its digits, where it would throw.
 * A handler that only logs its event must not fail on a large id.
 */
export function letBigIntsBeLogged(): void {
  if ("toJSON" in BigInt.prototype) return;
  Object.defineProperty(BigInt.prototype, "toJSON", {
    configurable: true,
    writable: true,
    value(this: bigint): string {
      const digits = String(this);
      if (!writing) remember(digits);
      return digits;
    },
  });
}

function remember(digits: string): void {
  logged.delete(digits);
  logged.add(digits);
  if (logged.size > REMEMBERED) logged.delete(logged.values().next().value as string);
}

/** `JSON.parse(JSON.stringify(x))` is a common way to copy, and must not turn an id into text. */
function withBigIntsBack(source: string, text: string): string {
  const integers = new Set<string>();
  const strings = new Set<string>();
  JSON.stringify(parseSpelled(source), (_key, item: unknown) => {
    if (typeof item === "string") strings.add(item);
    if (!(item instanceof Spelling)) return item;
    if (logged.has(item.token)) integers.add(item.token);
    return null;
  });
  const restore = (item: unknown, old: unknown): unknown => {
    if (typeof item === "string" && integers.has(item)) {
      // If the event also had those digits as text, only the place can tell which this is.
      return !strings.has(item) || typeof old === "bigint" ? BigInt(item) : item;
    }
    if (typeof item === "object" && item !== null) {
      const fields = item as JsonObject;
      for (const key of Object.keys(fields)) {
        fields[key] = restore(fields[key], (old as JsonObject | null | undefined)?.[key]);
      }
    }
    return item;
  };
  return stringify(restore(parse(text), parse(source)));
}

function parseSpelled(text: string): unknown {
  return parseNumbers(
    text,
    () => true,
    (token) => new Spelling(token),
  );
}

function asRead(token: string): string {
  if (isBigInteger(token)) return token;
  const number = Number(token);
  return Object.is(number, -0) ? "-0" : String(number);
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

function write(value: unknown): string {
  writing = true;
  try {
    return JSON.stringify(value, function (this: JsonObject, key, item: unknown) {
      const given = this[key]; // `item` is what `toJSON` made of it.
      if (given instanceof Date && item === null) {
        throw new TypeError("an invalid date is not a JSON value");
      }
      return plain(typeof given === "bigint" ? given : item);
    });
  } finally {
    writing = false;
  }
}

function plain(item: unknown): unknown {
  if (item instanceof Spelling) return MARK + item.token;
  switch (typeof item) {
    case "bigint":
      return MARK + item.toString();
    case "number":
      if (!Number.isFinite(item)) throw new TypeError(`${item} is not a JSON value`);
      return Object.is(item, -0) ? `${MARK}-0` : item;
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
