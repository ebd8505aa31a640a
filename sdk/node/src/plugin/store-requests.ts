/** Checks a handler's arguments, and makes requests to the store from them. */

import { inspect } from "node:util";

import * as json from "../protocol/json.js";
import { v1 } from "../protocol/wire.js";

const MAX_LABEL = 128; // Characters.
const MAX_KEY = 1024; // Characters in a counter's name, or in the key of a value.
const MAX_VALUE_BYTES = 64 << 10;
const SCOPES = new Map<unknown, v1.Scope>([
  ["conversation", v1.Scope.SCOPE_CONVERSATION],
  ["caller", v1.Scope.SCOPE_CALLER],
  ["all", v1.Scope.SCOPE_ALL],
]);

/** Unlike a key, a label is read back, so it must reach the store unchanged. */
export function label(name: unknown): string {
  const checked = checkedName("a label", name, MAX_LABEL);
  if (checked !== name) {
    throw new RangeError("a label must not hold an unpaired surrogate (half of an emoji)");
  }
  return checked;
}

export function count(name: unknown, options: unknown): v1.IStoreRequest {
  const { per, scope } = checkedOptions(options, ["per", "scope"]);
  if (typeof per !== "number" || !Number.isFinite(per) || per <= 0) {
    throw new RangeError("per must be a positive number of seconds, as in { per: 3600 }");
  }
  const checked = checkedName("a counter's name", name, MAX_KEY);
  return { count: { name: checked, per, scope: checkedScope(scope) } };
}

export function get(key: unknown, options: unknown): v1.IStoreRequest {
  return { getState: slot(key, options) };
}

export function set(key: unknown, value: unknown, options: unknown): v1.IStoreRequest {
  const bytes = Buffer.from(json.stringify(value));
  if (bytes.length > MAX_VALUE_BYTES) {
    const limit = grouped(MAX_VALUE_BYTES);
    throw new RangeError(
      `the value takes ${grouped(bytes.length)} bytes as JSON: the limit is ${limit}`,
    );
  }
  return { setState: { ...slot(key, options), value: bytes } };
}

export function remove(key: unknown, options: unknown): v1.IStoreRequest {
  return { setState: slot(key, options) };
}

function slot(key: unknown, options: unknown): v1.IGetState {
  const { scope } = checkedOptions(options, ["scope"]);
  return { key: checkedName("a key", key, MAX_KEY), scope: checkedScope(scope) };
}

/** A misspelt `scope` would otherwise make a limit for all into one for each conversation. */
function checkedOptions(options: unknown, known: string[]): json.JsonObject {
  if (options === undefined) return {};
  const advice = `use { ${known.join(", ")} }`;
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    throw new TypeError(`the options must be an object: ${advice}`);
  }
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown) throw new TypeError(`unknown option "${unknown}": ${advice}`);
  return options as json.JsonObject;
}

function checkedName(what: string, name: unknown, longest: number): string {
  if (typeof name !== "string") throw new TypeError(`${what} must be a string, not ${typeof name}`);
  // A character takes one or two units, so this much of a long name shows that it is too long.
  const characters = Array.from(name.slice(0, 2 * longest + 1)).length;
  if (characters === 0 || characters > longest) {
    throw new RangeError(`${what} must have 1 to ${grouped(longest)} characters`);
  }
  // The wire cannot carry half an emoji. Its escape keeps two such names apart.
  return name.replace(/\p{Surrogate}/gu, (half) => `\\u${half.charCodeAt(0).toString(16)}`);
}

function checkedScope(scope: unknown = "conversation"): v1.Scope {
  const number = SCOPES.get(scope);
  if (number) return number;
  throw new RangeError(`scope must be "conversation", "caller" or "all", not ${inspect(scope)}`);
}

function grouped(number: number): string {
  return number.toLocaleString("en");
}
