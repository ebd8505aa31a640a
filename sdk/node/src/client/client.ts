/** The host's client: finds a broker, emits events, and fails closed. */

import { addresses } from "../protocol/address.js";
import { type Credentials, withEnvironment } from "../protocol/credentials.js";
import { Decision } from "../protocol/decision.js";
import { InvalidEvent, messageOf } from "../protocol/errors.js";
import {
  type BuiltInHooks,
  FAIL_OPEN_HOOKS,
  PAYLOAD_FIELDS,
  RESERVED_HOOKS,
} from "../protocol/hook-table.js";
import type { HookName, Payload } from "../protocol/hooks.js";
import * as json from "../protocol/json.js";
import { Approvals } from "./approvals.js";
import { type BrokerStream, unavailable } from "./stream.js";
import { Failover } from "./failover.js";
import { within } from "../transport/timers.js";
import { checkDuration, v1 } from "../protocol/wire.js";

// While its broker is not ready, a client searches this often for one that is. Events wait for the
// result of that search, but only briefly.
const SEARCH_EVERY_MS = 1000;
const SEARCH_WAIT_MS = 500;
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
  /** Puts an ask to the broker's approvers, and waits this long for an answer. It may be 0. */
  waitMs?: number;
  /** The host's W3C trace context. */
  traceparent?: string;
  /** Abort it to withdraw the event. `emit` then rejects with the signal's reason. */
  signal?: AbortSignal;
}

/** Emits events over one stream. It uses the first broker that is ready, for as long as it is. */
export class Client {
  readonly #timeoutMs: number | undefined;
  readonly #connectTimeoutMs: number;
  readonly #failover: Failover;
  readonly #approvals: Approvals;
  readonly #hasSeveralBrokers: boolean;
  #stream: BrokerStream | undefined;
  #finding: { done: Promise<void>; stop: AbortController; beganAt: number } | undefined;
  #foundAt = -Infinity;

  constructor(given: ClientOptions | string = {}) {
    const options = typeof given === "string" ? { address: given } : given;
    checkDuration("timeoutMs", options.timeoutMs);
    checkDuration("connectTimeoutMs", options.connectTimeoutMs);
    this.#timeoutMs = options.timeoutMs;
    this.#connectTimeoutMs = options.connectTimeoutMs ?? 2000;
    const brokers = addresses(options.address);
    // One host name may stand for several brokers.
    this.#hasSeveralBrokers = brokers.length > 1 || !brokers[0]?.path;
    const credentials = withEnvironment(options.credentials);
    this.#failover = new Failover(brokers, credentials, this.#connectTimeoutMs);
    this.#approvals = new Approvals(async (waitMs, signal) => {
      if (!this.#stream?.open)
        await this.#connected(Math.min(waitMs, this.#connectTimeoutMs), signal);
      return this.#stream?.open ? this.#stream : undefined;
    }, credentials);
  }

  /**
   * Has the broker decide on an event. `payload` is an object, or JSON bytes.
   *
   * If no broker answers, the decision is a block with the failure "broker_unavailable".
   * On `before_stop` it is a pass with that failure, so that the agent can stop.
   * Rejects with InvalidEvent for an unknown hook or a payload that the hook cannot take.
   */
  async emit<H extends HookName>(
    hook: H,
    payload: Payload<H> | Uint8Array,
    options: EmitOptions = {},
  ): Promise<Decision<Payload<H>>> {
    return this.#send(hook, toBytes(payload), options);
  }

  /**
   * Whether to emit on a built-in hook now. Ask before each event that is costly to send.
   *
   * It is false if no plugin would see the event, if the config declares a hook of its own by this
   * name, or if the broker is older than the hook. While no broker answers, it is true unless the
   * broker that was lost had no use for the hook.
   */
  async wants(hook: keyof BuiltInHooks, options: EmitOptions = {}): Promise<boolean> {
    if (!PAYLOAD_FIELDS.has(hook)) throw new InvalidEvent(`${hook} is not a built-in hook`);
    try {
      const answer = await this.#send(hook, new Uint8Array(), options, true);
      if (!answer.failure) return !answer.proceed;
      return RESERVED_HOOKS.includes(hook) || (this.#stream?.wantedHooks?.includes(hook) ?? true);
    } catch (error) {
      // The broker knows no probes, and so only the first release's hooks.
      if (error instanceof InvalidEvent) return RESERVED_HOOKS.includes(hook);
      throw error;
    }
  }

  async #send<P>(
    hook: string,
    bytes: Uint8Array,
    { timeoutMs = this.#timeoutMs, waitMs, traceparent, signal }: EmitOptions,
    probe?: true,
  ): Promise<Decision<P>> {
    if (typeof hook !== "string" || !FIELD.test(hook)) {
      throw new InvalidEvent("a hook's name is a short ASCII string");
    }
    if (typeof traceparent !== "string" || !FIELD.test(traceparent)) {
      traceparent = undefined; // As W3C Trace Context asks of a malformed one.
    }
    checkDuration("timeoutMs", timeoutMs);
    if (waitMs !== 0) checkDuration("waitMs", waitMs);
    const opensApproval = waitMs === undefined ? undefined : true;
    const guardsTimeoutMs = timeoutMs;
    signal?.throwIfAborted();
    if (!(this.#stream?.open && this.#stream.ready)) {
      const began = performance.now();
      await this.#connected(Math.min(this.#connectTimeoutMs, timeoutMs ?? Infinity), signal);
      signal?.throwIfAborted();
      if (timeoutMs) timeoutMs -= performance.now() - began;
    }
    const decision = this.#stream?.open
      ? await this.#stream.send(
          { hook, payload: bytes, traceparent, probe, opensApproval },
          timeoutMs,
          signal,
        )
      : unavailable(this.#failover.errors);
    if (
      decision?.failure === v1.Failure.FAILURE_BROKER_UNAVAILABLE &&
      this.#failsOpen(hook, bytes)
    ) {
      decision.outcome = v1.Outcome.OUTCOME_PASS;
    }
    const decided = new Decision<P>(decision, bytes);
    if (!waitMs) return decided;
    return this.#approvals.wait(decided, waitMs, { timeoutMs: guardsTimeoutMs, signal });
  }

  /**
   * Waits for a decision's open approval, and returns the new decision. If the time ends first, its
   * approval is still open. A decision with no open approval is returned as it is.
   */
  async waitForApproval<P>(
    decision: Decision<P>,
    waitMs: number,
    { timeoutMs = this.#timeoutMs, signal }: Pick<EmitOptions, "timeoutMs" | "signal"> = {},
  ): Promise<Decision<P>> {
    if (waitMs !== 0) checkDuration("waitMs", waitMs);
    checkDuration("timeoutMs", timeoutMs);
    return this.#approvals.wait(decision, waitMs, { timeoutMs, signal });
  }

  /** Has the broker log what the host's own user answered to an ask. An outage is ignored. */
  async reportAnswer(decision: Decision<unknown>, approved: boolean): Promise<void> {
    await this.#approvals.report(decision, approved);
  }

  /**
   * A config may declare a hook with a built-in one's name, and that one fails closed. So the last
   * broker's word counts. Until one has been reached, the built-in hook is known by its payload.
   */
  #failsOpen(hook: string, payload: Uint8Array): boolean {
    if (this.#stream) return this.#stream.failOpenHooks.includes(hook);
    return FAIL_OPEN_HOOKS.includes(hook) && isAgentsStop(payload);
  }

  /** Hangs up, which lets the process exit. Events in flight are blocked, and waits end. */
  async close(): Promise<void> {
    const finding = this.#finding;
    finding?.stop.abort();
    this.#approvals.close();
    if (this.#stream) this.#stream.wantedHooks = undefined;
    await Promise.all([this.#failover.hangUp(), finding?.done]);
  }

  /** Waits up to `waitMs` for an open stream, and prefers one whose broker is ready. */
  async #connected(waitMs: number, signal: AbortSignal | undefined): Promise<void> {
    // A search that `close` has stopped is about to end, so this event needs a new one.
    if (this.#finding?.stop.signal.aborted) await this.#finding.done;
    const now = performance.now();
    // The search may outlast this event's own wait, so that the next event finds a stream.
    this.#failover.wantedUntil = now + this.#connectTimeoutMs;
    let finding;
    if (this.#stream?.open && this.#hasSeveralBrokers && now > this.#foundAt + SEARCH_EVERY_MS) {
      finding = this.#find();
      const left = Math.min(waitMs / 2, finding.beganAt + SEARCH_WAIT_MS - now);
      await within(left, [finding.done], signal);
    }
    while (!this.#stream?.open && !signal?.aborted && !finding?.stop.signal.aborted) {
      const left = now + waitMs - performance.now();
      if (left <= 0) return;
      finding = this.#find();
      await within(left, [finding.done], signal);
    }
  }

  /** Starts a search for a broker, unless one is running. Returns that search. */
  #find() {
    if (!this.#finding) {
      const stop = new AbortController();
      const done = this.#failover.find(this.#stream, stop.signal).then((stream) => {
        this.#stream = stream;
        this.#finding = undefined;
        this.#foundAt = performance.now();
      });
      this.#finding = { done, stop, beganAt: performance.now() };
    }
    return this.#finding;
  }
}

/** Whether a payload has the fields of the built-in `before_stop`, and no others. */
function isAgentsStop(payload: Uint8Array): boolean {
  try {
    const value = json.parse(json.decode(payload)) as json.JsonObject;
    const fields = PAYLOAD_FIELDS.get("before_stop") ?? [];
    const message = value.message ?? {};
    return (
      Object.keys(value).every((key) => fields.includes(key)) &&
      Number.isInteger(value.attempt) &&
      typeof message === "object" &&
      !Array.isArray(message)
    );
  } catch {
    return false;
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
