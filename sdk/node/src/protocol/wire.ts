/** What both ends of a stream share: the proto's messages, and what their fields can hold. */

import generated from "../../generated/proto.cjs";

export import v1 = generated.hookgate.v1;

/** A `uint64` as it is decoded. */
export type Uint64 = v1.Call["id"];

export const MAX_REASON = 4096;
/** The most bytes that one unit of a JavaScript string can take in UTF-8. */
export const MAX_BYTES_PER_CHARACTER = 3;

export function toNumber(value: Uint64): number {
  return typeof value === "number" ? value : value.toNumber();
}

/** For a `timeoutMs` field, where 0 would mean no timeout. */
export function milliseconds(value: number): number {
  return Math.min(Math.max(1, Math.round(value)), 2 ** 32 - 1);
}

export function checkDuration(name: string, value: number | undefined): void {
  if (value !== undefined && !(Number.isFinite(value) && value > 0)) {
    throw new RangeError(`${name} must be a positive number of milliseconds`);
  }
}

/** For a string field, which cannot hold a lone surrogate. The broker makes the exact cut. */
export function text(value: string): string {
  return value.slice(0, 2 * MAX_REASON).toWellFormed();
}

/** An enum's words by number: OUTCOME_PASS is "pass". Zero has none. */
export function words(values: object): (string | undefined)[] {
  const table: string[] = [];
  const zero = Object.keys(values).find((name) => name.endsWith("_UNSPECIFIED")) ?? "";
  const prefixLength = zero.length - "UNSPECIFIED".length;
  for (const [name, number] of Object.entries(values) as [string, number][]) {
    if (number) table[number] = name.slice(prefixLength).toLowerCase();
  }
  return table;
}
