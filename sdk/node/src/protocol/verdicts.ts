/** What a handler may return. */

import { messageOf } from "./errors.js";

/** What any verdict may carry beside its reason. */
export interface VerdictOptions {
  /** A short, stable name for the rule that gives it. */
  rule?: string;
}

/** `{ block: false }` and `{ cancel: false }` mean "no opinion". There is no "allow". */
export type Block =
  | { block: boolean; reason?: string; blockReason?: string; rule?: string }
  | { cancel: boolean; reason?: string; cancelReason?: string; rule?: string };

export interface Ask extends VerdictOptions {
  ask: boolean;
  reason?: string;
}

export interface Answer extends VerdictOptions {
  answer: unknown;
  reason?: string;
}

export type Verdict = Block | Ask | Answer;

/** Stop the event. A model or a user may read the reason. */
export function block(reason?: string, options?: VerdictOptions): Block {
  return { block: true, reason, rule: options?.rule };
}

export const cancel = block;

/** Have a person approve the event, unless a later handler blocks it. */
export function ask(reason?: string, options?: VerdictOptions): Ask {
  return { ask: true, reason, rule: options?.rule };
}

/** Stop the event, and give the host a JSON value to use instead. */
export function answer(result: unknown, reason?: string, options?: VerdictOptions): Answer {
  return { answer: result, reason, rule: options?.rule };
}

const FLAGS = ["block", "cancel", "ask"];
const REASONS = ["reason", "blockReason", "cancelReason"];

/**
 * Reads a handler's return value. Anything unclear is an error, never a pass.
 * @internal
 */
export function toVerdict(
  returned: unknown,
):
  { kind: "block" | "ask" | "answer"; reason: string; rule: string; result?: unknown } | undefined {
  if (returned === undefined || returned === null) return undefined;
  const fields = returned as Record<string, unknown>;
  const keys = Object.keys(fields).filter((key) => !REASONS.includes(key) && key !== "rule");
  // Any value will do: an error here would get the objection skipped under on_failure = "skip".
  const reason = messageOf(REASONS.map((key) => fields[key]).find(Boolean) ?? "");
  const rule = messageOf(fields.rule ?? "");
  if (keys.length === 1 && keys[0] === "answer") {
    return { kind: "answer", reason, rule, result: fields.answer };
  }
  if (keys.length && keys.every((key) => FLAGS.includes(key) && typeof fields[key] === "boolean")) {
    if (fields.block || fields.cancel) return { kind: "block", reason, rule };
    return fields.ask ? { kind: "ask", reason, rule } : undefined;
  }
  throw new TypeError(
    `the handler returned ${describe(returned)}, which is not a verdict: ${advice(keys)}`,
  );
}

/**
 * Whether a return value would stop an event, if it came from a handler that may do so.
 * @internal
 */
export function isObjection(returned: unknown): boolean {
  if (typeof returned !== "object") return false;
  try {
    return toVerdict(returned) !== undefined;
  } catch {
    return false;
  }
}

function describe(returned: unknown): string {
  if (typeof returned !== "object") return `a ${typeof returned}`;
  return `an object with the keys ${JSON.stringify(Object.keys(returned ?? {})).slice(0, 200)}`;
}

/** What to write in place of the results that OpenClaw's own hooks take. */
const OPENCLAW_RESULTS = new Map([
  ["params", "to rewrite, edit event.parameters in place"],
  ["content", "to rewrite, assign to event.message.text"],
  ["requireApproval", "to have a person approve, return ask(reason)"],
]);

function advice(keys: string[]): string {
  return (
    keys.map((key) => OPENCLAW_RESULTS.get(key)).find(Boolean) ??
    "return nothing, { block: true }, { cancel: true }, { ask: true } or { answer: value }, " +
      "with an optional reason. To rewrite, edit the event in place"
  );
}
