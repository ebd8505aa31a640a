/** The decision, as hosts and observers read it. */

import { inspect } from "node:util";

import * as json from "./json.js";
import { toNumber, v1, words } from "./wire.js";

export type Outcome = "pass" | "block" | "ask" | "answer";
export type Failure =
  "timeout" | "unavailable" | "error" | "invalid_reply" | "overloaded" | "broker_unavailable";
export type Result =
  "no_opinion" | "rewrite" | "block" | "ask" | "answer" | "failed" | "not_reached" | "not_awaited";
export type ApprovalState = "open" | "approved" | "denied" | "expired" | "redeemed" | "replaced";

/** One request for approval. If it has `approvers`, only one of those may approve. */
export interface Question {
  plugin: string;
  reason: string;
  rule: string | null;
  approvers: string[];
}

/** What one handler did. `start` is in microseconds after the event reached the broker. */
export interface Step {
  plugin: string;
  handler: string;
  result: Result;
  microseconds: number;
  start: number;
  failure: Failure | null;
  reason: string;
  rewrote: boolean;
  secondLook: boolean;
  shadow: boolean;
  rule: string | null;
}

/** Words that a plugin left for the model. */
export interface Note {
  plugin: string;
  text: string;
}

const OUTCOMES = words(v1.Outcome) as Outcome[];
const APPROVAL_STATES = words(v1.ApprovalState) as ApprovalState[];
const FAILURES = words(v1.Failure) as Failure[];
const RESULTS = words(v1.Result) as Result[];

/** What to do with an event. Go ahead only if `proceed` is true, and then with `payload`. */
export class Decision<Payload = json.JsonObject> {
  readonly #wire: v1.Decision;
  readonly #unchanged: Uint8Array;
  #payload: Payload | undefined;

  /** @internal */
  constructor(wire: v1.IDecision | null | undefined, payload: Uint8Array) {
    this.#wire = wire instanceof v1.Decision ? wire : new v1.Decision(wire ?? {});
    this.#unchanged = payload;
  }

  /** True only for a pass. */
  get proceed(): boolean {
    return this.#wire.outcome === v1.Outcome.OUTCOME_PASS;
  }

  get outcome(): Outcome {
    return OUTCOMES[this.#wire.outcome] ?? "block";
  }

  /** Why, in words that a person or a model may read. Empty if nobody objected. */
  get reason(): string {
    return this.#wire.reason;
  }

  /** The plugin whose verdict or failure gave the outcome. */
  get plugin(): string | null {
    return this.#wire.plugin || null;
  }

  /** The name of the rule that gave the outcome. With several asks, that of the first. */
  get rule(): string | null {
    return this.#wire.rule || null;
  }

  /** Words for the model, in the chain's order. They may come with any outcome. */
  get notes(): Note[] {
    return (this.#wire.notes as v1.Note[]).map(({ plugin, text }) => ({ plugin, text }));
  }

  /** What went wrong. Null when a plugin chose the outcome, or nobody objected. */
  get failure(): Failure | null {
    return FAILURES[this.#wire.failure] ?? null;
  }

  get eventId(): string {
    return this.#wire.eventId;
  }

  get rewritten(): boolean {
    return this.#wire.rewritten;
  }

  /** The final payload as JSON: the host's own bytes, unless a handler rewrote it. */
  get payloadBytes(): Uint8Array {
    return this.#wire.payload.length ? this.#wire.payload : this.#unchanged;
  }

  /** The final payload. */
  get payload(): Payload {
    return (this.#payload ??= json.parse(json.decode(this.payloadBytes)) as Payload);
  }

  /** With the outcome "answer", the result to use instead. */
  get answer(): unknown {
    return this.#wire.answer.length ? json.parse(json.decode(this.#wire.answer)) : null;
  }

  /** With the outcome "ask", or an open approval, every request for approval. */
  get asks(): Question[] {
    return (this.#wire.asks as v1.Ask[]).map(({ plugin, reason, rule, approvers }) => ({
      plugin,
      reason,
      rule: rule || null,
      approvers: [...approvers],
    }));
  }

  /** The approval that the event opened, joined or used. */
  get approvalId(): string | null {
    return this.#wire.approvalId || null;
  }

  /** Where that approval stands. While it is "open", the same call may be repeated later. */
  get approvalState(): ApprovalState | null {
    return APPROVAL_STATES[this.#wire.approvalState] ?? null;
  }

  /** With a pass, the approvers whose answers or grants allowed it, joined by ", ". */
  get approvedBy(): string | null {
    return this.#wire.approvedBy || null;
  }

  /** @internal */
  get sentBytes(): Uint8Array {
    return this.#unchanged;
  }

  /** The event's time in the broker. */
  get microseconds(): number {
    return toNumber(this.#wire.microseconds);
  }

  /** A step for each handler that matched, and one more for each guard's second look. */
  get trace(): Step[] {
    return (this.#wire.trace as v1.Step[]).map((step) => ({
      plugin: step.plugin,
      handler: step.handler,
      result: RESULTS[step.result] ?? "failed",
      microseconds: toNumber(step.microseconds),
      start: toNumber(step.start),
      failure: FAILURES[step.failure] ?? null,
      reason: step.reason,
      rewrote: step.rewrote,
      secondLook: step.secondLook,
      shadow: step.shadow,
      rule: step.rule || null,
    }));
  }

  toJSON(): json.JsonObject {
    const { eventId, outcome, reason, plugin, rule, failure, payload, rewritten } = this;
    const { answer, asks, notes, microseconds, trace } = this;
    const verdict = { eventId, outcome, reason, plugin, rule, failure };
    const { approvalId, approvalState, approvedBy } = this;
    const asked = { asks, approvalId, approvalState, approvedBy };
    return { ...verdict, payload, rewritten, answer, ...asked, notes, microseconds, trace };
  }

  /** @internal */
  [inspect.custom](): json.JsonObject {
    return this.toJSON();
  }
}
