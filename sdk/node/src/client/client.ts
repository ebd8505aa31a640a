/** The host's client: finds a broker, emits events, and fails closed. */

import { addresses } from "../protocol/address.js";
import { type Credentials, withEnvironment } from "../protocol/credentials.js";
import { Decision } from "../protocol/decision.js";
import { InvalidEvent, messageOf } from "../protocol/errors.js";
import type { HookName, Payload } from "../protocol/hooks.js";
import * as json from "../protocol/json.js";
import { type Link, unavailable } from "./stream.js";
import { Search } from "./failover.js";
import { within } from "../transport/timers.js";
import { checkDuration } from "../protocol/wire.js";

// While its broker is not ready, how often a client looks for one that is, and for how long
// events wait on the result.
const LOOK_EVERY_MS = 1000;
const LOOK_WAIT_MS = 500;
const FIELD = /^[ -~]{0,256}$/;

export interface ClientOptions {
  /** One or more brokers. The default is HOOKGATE_ADDRESS, or else the default socket. */
  address?: string | readonly string[];
  /** Limits each `emit`. Without it, the broker's limit on an event does. */
  timeoutMs?: number;
  /** How long an event waits for a broker to be reachable. The default is 2,000. */
  connectTimeoutMs?: number;
  credentials?: Credentials;
}

export interface EmitOptions {
  timeoutMs?: number;
  /** The host's W3C trace context. */
  traceparent?: string;
  /** Abort it to withdraw the event. `emit` then rejects with the signal's reason. */
  signal?: AbortSignal;
}

/** Emits events over one stream. It uses the first broker that is ready, for as long as it is. */
export class Client {
  readonly #timeoutMs: number | undefined;
  readonly #connectTimeoutMs: number;
  readonly #search: Search;
  readonly #hasChoice: boolean;
  #link: Link | undefined;
  #finding: { done: Promise<void>; stop: AbortController; beganAt: number } | undefined;
  #foundAt = -Infinity;

  constructor(given: ClientOptions | string = {}) {
    const options = typeof given === "string" ? { address: given } : given;
    checkDuration("timeoutMs", options.timeoutMs);
    checkDuration("connectTimeoutMs", options.connectTimeoutMs);
    this.#timeoutMs = options.timeoutMs;
    this.#connectTimeoutMs = options.connectTimeoutMs ?? 2000;
    const brokers = addresses(options.address);
    this.#hasChoice = brokers.length > 1 || !brokers[0]?.path;
    this.#search = new Search(
      brokers,
      withEnvironment(options.credentials),
      this.#connectTimeoutMs,
    );
  }

  /**
   * Has the broker decide on an event. `payload` is an object, or JSON bytes.
   *
   * If no broker answers, the decision is a block with the failure "broker_unavailable".
   * Rejects with InvalidEvent for an unknown hook or a payload that the hook cannot take.
   */
  async emit<H extends HookName>(
    hook: H,
    payload: Payload<H> | Uint8Array,
    { timeoutMs = this.#timeoutMs, traceparent, signal }: EmitOptions = {},
  ): Promise<Decision<Payload<H>>> {
    const bytes = toBytes(payload);
    if (typeof hook !== "string" || !FIELD.test(hook)) {
      throw new InvalidEvent("a hook's name is a short ASCII string");
    }
    if (typeof traceparent !== "string" || !FIELD.test(traceparent)) {
      traceparent = undefined; // As W3C Trace Context asks of a malformed one.
    }
    checkDuration("timeoutMs", timeoutMs);
    signal?.throwIfAborted();
    if (!(this.#link?.open && this.#link.ready)) {
      const began = performance.now();
      await this.#connected(Math.min(this.#connectTimeoutMs, timeoutMs ?? Infinity), signal);
      signal?.throwIfAborted();
      if (timeoutMs) timeoutMs -= performance.now() - began;
    }
    const decision = this.#link?.open
      ? await this.#link.send({ hook, payload: bytes, traceparent }, timeoutMs, signal)
      : unavailable(this.#search.trouble);
    return new Decision(decision, bytes);
  }

  /** Hangs up, which lets the process exit. Events in flight are blocked. */
  async close(): Promise<void> {
    const finding = this.#finding;
    finding?.stop.abort();
    await Promise.all([this.#search.hangUp(), finding?.done]);
  }

  async #connected(waitMs: number, signal: AbortSignal | undefined): Promise<void> {
    // One that `close` has stopped is about to end, and is not this event's.
    if (this.#finding?.stop.signal.aborted) await this.#finding.done;
    const now = performance.now();
    // Even for an event in a hurry, so that the next one finds the connection made.
    this.#search.wantedUntil = now + this.#connectTimeoutMs;
    let finding;
    if (this.#link?.open && this.#hasChoice && now > this.#foundAt + LOOK_EVERY_MS) {
      finding = this.#find();
      const left = Math.min(waitMs / 2, finding.beganAt + LOOK_WAIT_MS - now);
      await within(left, [finding.done], signal);
    }
    while (!this.#link?.open && !signal?.aborted && !finding?.stop.signal.aborted) {
      const left = now + waitMs - performance.now();
      if (left <= 0) return;
      finding = this.#find();
      await within(left, [finding.done], signal);
    }
  }

  #find() {
    if (!this.#finding) {
      const stop = new AbortController();
      const done = this.#search.find(this.#link, stop.signal).then((link) => {
        [this.#link, this.#finding, this.#foundAt] = [link, undefined, performance.now()];
      });
      this.#finding = { done, stop, beganAt: performance.now() };
    }
    return this.#finding;
  }
}

function toBytes(payload: unknown): Uint8Array {
  // A copy, since the decision hands these bytes back as the ones that guards saw.
  if (payload instanceof Uint8Array) return Buffer.from(payload);
  try {
    return Buffer.from(json.stringify(payload));
  } catch (error) {
    throw new InvalidEvent(`the payload cannot be written as JSON: ${messageOf(error)}`);
  }
}
