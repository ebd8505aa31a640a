/** The host's client: finds a broker, emits events, and fails closed. */

import { setTimeout as sleep } from "node:timers/promises";

import { type Address, addresses, type Target } from "./address.js";
import { type Credentials, withEnvironment } from "./credentials.js";
import { Decision } from "./decision.js";
import { InvalidEvent, messageOf } from "./errors.js";
import type { HookName, Payload } from "./hooks.js";
import * as json from "./json.js";
import { afterInput, Link, unavailable } from "./link.js";
import { checkDuration } from "./wire.js";

const RETRY_MS = 100;
const FIELD = /^[ -~]{0,256}$/;
const SILENT = "no answer in time";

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

/** Emits events over one stream. It uses the first broker that is ready, until that one fails. */
export class Client {
  readonly #addresses: Address[];
  readonly #timeoutMs: number | undefined;
  readonly #connectTimeoutMs: number;
  readonly #credentials: Credentials;
  readonly #links = new Set<Link>();
  /** Wakes each event that waits for a link. */
  readonly #waiting = new Set<() => void>();
  #link: Link | undefined;
  #connecting = false;
  #trouble = SILENT;

  constructor(given: ClientOptions | string = {}) {
    const options = typeof given === "string" ? { address: given } : given;
    checkDuration("timeoutMs", options.timeoutMs);
    checkDuration("connectTimeoutMs", options.connectTimeoutMs);
    this.#addresses = addresses(options.address);
    this.#timeoutMs = options.timeoutMs;
    this.#connectTimeoutMs = options.connectTimeoutMs ?? 2000;
    this.#credentials = withEnvironment(options.credentials);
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
    if (!this.#link?.open) {
      const began = performance.now();
      await this.#connected(Math.min(this.#connectTimeoutMs, timeoutMs ?? Infinity), signal);
      signal?.throwIfAborted();
      if (timeoutMs) timeoutMs -= performance.now() - began;
    }
    const decision = this.#link?.open
      ? await this.#link.send({ hook, payload: bytes, traceparent }, timeoutMs, signal)
      : unavailable(this.#trouble);
    return new Decision(decision, bytes);
  }

  /** Hangs up, which lets the process exit. Events in flight are blocked. */
  async close(): Promise<void> {
    this.#trouble = "the connection was closed";
    for (const wake of this.#waiting) wake();
    for (const link of this.#links) link.hangUp();
    await Promise.all([...this.#links].map((link) => link.ended));
  }

  #connected(waitMs: number, signal: AbortSignal | undefined): Promise<void> {
    return new Promise((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        signal?.removeEventListener("abort", wake);
        this.#waiting.delete(wake);
        resolve();
      };
      const timer = afterInput(waitMs, wake);
      signal?.addEventListener("abort", wake);
      this.#waiting.add(wake);
      if (!this.#connecting) void this.#connect();
    });
  }

  async #connect(): Promise<void> {
    this.#connecting = true;
    this.#trouble = SILENT;
    while (this.#waiting.size) {
      await this.#tryEach();
      if (this.#link?.open) for (const wake of this.#waiting) wake();
      else await sleep((RETRY_MS * (1 + Math.random())) / 2, undefined, { ref: false });
    }
    this.#connecting = false;
  }

  async #tryEach(): Promise<void> {
    const targets = await this.#targets();
    const reached: Link[] = [];
    for (const target of targets) {
      if (!this.#waiting.size) break;
      const link = await this.#try(target, this.#connectTimeoutMs / targets.length);
      if (link) reached.push(link);
      if (link?.ready) break;
    }
    const best = reached.find((link) => link.ready) ?? reached[0];
    for (const link of reached) if (link !== best) link.retire();
    this.#link = best ?? this.#link;
  }

  async #try(target: Target, waitMs: number): Promise<Link | undefined> {
    let timer;
    try {
      const link = new Link(target, this.#credentials);
      this.#links.add(link);
      void link.ended.then(() => this.#links.delete(link));
      const late = new Promise<string>((resolve) => {
        timer = afterInput(waitMs, () => {
          resolve(SILENT);
        });
      });
      const why = await Promise.race([link.welcomed, late]);
      if (link.open) return link;
      this.#trouble = `${target.address}: ${why ?? "it is stopping"}`;
      link.retire();
    } catch (error) {
      this.#trouble = `${target.address}: ${messageOf(error)}`;
    } finally {
      clearTimeout(timer);
    }
    return undefined;
  }

  /** In the order given, a name's records shuffled, and the broker that just failed last. */
  async #targets(): Promise<Target[]> {
    const targets: Target[] = [];
    for (const address of this.#addresses) {
      try {
        const records = await address.resolve();
        while (records.length) {
          targets.push(...records.splice(Math.floor(Math.random() * records.length), 1));
        }
      } catch (error) {
        this.#trouble = `${address}: ${messageOf(error)}`;
      }
    }
    const failed = (target: Target) => Number(target.endpoint === this.#link?.target.endpoint);
    return targets.sort((one, other) => failed(one) - failed(other));
  }
}

function toBytes(payload: unknown): Uint8Array {
  if (payload instanceof Uint8Array) return payload;
  try {
    return Buffer.from(json.stringify(payload));
  } catch (error) {
    throw new InvalidEvent(`the payload cannot be written as JSON: ${messageOf(error)}`);
  }
}
