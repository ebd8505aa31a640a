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

export interface AskOptions extends VerdictOptions {
  /** Approvers or groups, of which one must approve. The host's own user then cannot. */
  approvers?: string | readonly string[];
}

export interface OneAsk extends AskOptions {
  ask: boolean;
  reason?: string;
}

/** A grant covers one rule, so a handler with several rules to ask about returns a list. */
export type Ask = OneAsk | readonly OneAsk[];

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
export function ask(reason?: string, options?: AskOptions): OneAsk {
  const approvers = options?.approvers;
  return { ask: true, reason, rule: options?.rule, ...(approvers !== undefined && { approvers }) };
}

/** Stop the event, and give the host a JSON value to use instead. */
export function answer(result: unknown, reason?: string, options?: VerdictOptions): Answer {
  return { answer: result, reason, rule: options?.rule };
}

const FLAGS = ["block", "cancel", "ask"];
const REASONS = ["reason", "blockReason", "cancelReason"];
const EXTRAS = [...REASONS, "rule", "approvers"];

/**
 * A verdict as it is sent. `more` has the asks of a list, after its first.
 * @internal
 */
export interface ReadVerdict {
  kind: "block" | "ask" | "answer";
  reason: string;
  rule: string;
  result?: unknown;
  approvers?: string[];
  more?: ReadVerdict[];
}

/**
 * Reads a handler's return value. Anything unclear is an error, never a pass.
 * @internal
 */
export function toVerdict(returned: unknown): ReadVerdict | undefined {
  if (returned === undefined || returned === null) return undefined;
  if (Array.isArray(returned)) return severalAsks(returned);
  const fields = returned as Record<string, unknown>;
  const keys = Object.keys(fields).filter((key) => !EXTRAS.includes(key));
  // Any value will do: an error here would get the objection skipped under on_failure = "skip".
  const reason = messageOf(REASONS.map((key) => fields[key]).find(Boolean) ?? "");
  const rule = messageOf(fields.rule ?? "");
  if (keys.length === 1 && keys[0] === "answer") {
    return { kind: "answer", reason, rule, result: fields.answer };
  }
  if (keys.length && keys.every((key) => FLAGS.includes(key) && typeof fields[key] === "boolean")) {
    if (fields.block || fields.cancel) return { kind: "block", reason, rule };
    if (!fields.ask) return undefined;
    if (fields.approvers === undefined || fields.approvers === null)
      return { kind: "ask", reason, rule };
    return { kind: "ask", reason, rule, approvers: [fields.approvers].flat().map(messageOf) };
  }
  throw new TypeError(
    `the handler returned ${describe(returned)}, which is not a verdict: ${advice(keys)}`,
  );
}

function severalAsks(items: unknown[]): ReadVerdict | undefined {
  const asks = items.map((item) => {
    const verdict = Array.isArray(item) ? undefined : toVerdict(item);
    if (verdict?.kind === "ask") return verdict;
    throw new TypeError(
      "the handler returned a list, which is not a verdict unless it holds only asks",
    );
  });
  const [first, ...more] = asks;
  return first && { ...first, more };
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
