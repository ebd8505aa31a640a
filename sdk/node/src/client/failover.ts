/** Chooses a broker for a host: one that is ready, or else one that answers. */

import type { Address, Target } from "../protocol/address.js";
import type { Credentials } from "../protocol/credentials.js";
import { messageOf } from "../protocol/errors.js";
import { BrokerStream } from "./stream.js";
import { within } from "../transport/timers.js";

// How long a broker or a name server may take, before the next one is tried in parallel.
const HEAD_START_MS = 250;
const RETRY_MS = 100;
const MAX_ATTEMPTS = 3; // At once, to one broker.

/**
 * Searches a host's addresses for a broker to use. One `find` runs at a time.
 *
 * It dials the brokers in order, and gives each a short head start on the next. The first that is
 * ready wins. If none is ready, one that answers is used. The search gives up after `wantedUntil`,
 * which the client moves forward for as long as events wait.
 *
 * It owns every stream that it opens, until that stream ends.
 */
export class Failover {
  wantedUntil = 0;
  readonly #streams = new Set<BrokerStream>();
  readonly #lookups = new Map<Address, Promise<void>>();
  readonly #records = new Map<Address, Target[]>();
  readonly #errors = new Map<Address, string>();

  constructor(
    private readonly addresses: Address[],
    private readonly credentials: Credentials,
    private readonly connectTimeoutMs: number,
  ) {}

  /** Why each address gave no broker in the last search. */
  get errors(): string {
    const say = (one: Address) => `${one}: ${this.#errors.get(one) ?? "no answer in time"}`;
    return this.addresses.map(say).join("; ");
  }

  /** Returns the stream to use in place of `last`, which may be `last` itself. */
  async find(
    last: BrokerStream | undefined,
    signal: AbortSignal,
  ): Promise<BrokerStream | undefined> {
    this.#errors.clear();
    const dialled = new Set<BrokerStream>();
    const best = await this.#race(last, dialled, signal);
    for (const stream of [...dialled, last]) if (stream !== best) stream?.drain();
    return best ?? last;
  }

  async hangUp(): Promise<void> {
    for (const stream of this.#streams) stream.hangUp();
    await Promise.all([...this.#streams].map((stream) => stream.ended));
  }

  async #race(last: BrokerStream | undefined, dialled: Set<BrokerStream>, signal: AbortSignal) {
    const settleAt = performance.now() + this.connectTimeoutMs / 2;
    const ready = () => [...dialled, last].find((stream) => stream?.open && stream.ready);
    const answers = () =>
      [...dialled].filter((stream) => stream.dialling).map((stream) => stream.answered);
    while (!signal.aborted) {
      for (const target of await this.#targets(last, signal)) {
        if (ready() || [...dialled].some((stream) => this.#serves(stream, target))) continue;
        const slow = [...dialled].filter(
          (stream) => stream.dialling && stream.target.endpoint === target.endpoint,
        );
        // The oldest stays, since the broker may only be far away.
        if (slow.length >= MAX_ATTEMPTS) slow[1]?.hangUp();
        const stream = this.#dial(target, signal);
        if (!stream) continue;
        dialled.add(stream);
        await within(HEAD_START_MS, answers(), signal);
      }
      const best = ready() ?? [last, ...dialled].find((stream) => stream?.open);
      if (best && (best.ready || !answers().length || performance.now() > settleAt)) return best;
      if (!best && performance.now() > this.wantedUntil) break;
      for (const stream of dialled) if (!this.#streams.has(stream)) dialled.delete(stream);
      await within((RETRY_MS * (1 + Math.random())) / 2, answers(), signal);
    }
    return undefined;
  }

  /** Whether `stream` serves `target`. After the connect timeout, it is dialled again in parallel. */
  #serves(stream: BrokerStream, target: Target): boolean {
    const recent = stream.dialling && stream.dialledAt > performance.now() - this.connectTimeoutMs;
    return stream.target.endpoint === target.endpoint && (stream.open || recent);
  }

  #dial(target: Target, signal: AbortSignal): BrokerStream | undefined {
    if (signal.aborted) return undefined;
    try {
      const stream = new BrokerStream(target, this.credentials);
      this.#streams.add(stream);
      void stream.ended.then(() => this.#streams.delete(stream));
      void stream.answered.then((why) => why && this.#errors.set(target.address, why));
      return stream;
    } catch (error) {
      this.#errors.set(target.address, messageOf(error));
      return undefined;
    }
  }

  /** The addresses in order, with each name's records shuffled. `last`'s broker comes last. */
  async #targets(last: BrokerStream | undefined, signal: AbortSignal): Promise<Target[]> {
    await within(HEAD_START_MS, [Promise.all(this.addresses.map(this.#lookUp))], signal);
    const targets: Target[] = [];
    for (const address of this.addresses) {
      const records = [...(this.#records.get(address) ?? [])];
      while (records.length) {
        targets.push(...records.splice(Math.floor(Math.random() * records.length), 1));
      }
    }
    const isLast = (target: Target) => Number(target.endpoint === last?.target.endpoint);
    return targets.sort((one, other) => isLast(one) - isLast(other));
  }

  /** While a name server is slow or down, its last answer is used. */
  readonly #lookUp = (address: Address): Promise<void> => {
    const lookup =
      this.#lookups.get(address) ??
      address
        .resolve()
        .then(
          (targets) => this.#records.set(address, targets),
          (error: unknown) => this.#errors.set(address, messageOf(error)),
        )
        .then(() => void this.#lookups.delete(address));
    this.#lookups.set(address, lookup);
    return lookup;
  };
}
