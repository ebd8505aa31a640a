/** Finds a host the best of its brokers: one that is ready, or else one that answers. */

import type { Address, Target } from "../protocol/address.js";
import type { Credentials } from "../protocol/credentials.js";
import { messageOf } from "../protocol/errors.js";
import { Link } from "./stream.js";
import { within } from "../transport/timers.js";

const HEAD_START_MS = 250; // What a broker or a name server gets, before the next is tried too.
const RETRY_MS = 100;
const MAX_ATTEMPTS = 3; // At once, to one broker.

/** Owns every link that it opens, until the link ends. One `find` runs at a time. */
export class Search {
  wantedUntil = 0;
  readonly #links = new Set<Link>();
  readonly #lookups = new Map<Address, Promise<void>>();
  readonly #records = new Map<Address, Target[]>();
  readonly #troubles = new Map<Address, string>();

  constructor(
    private readonly addresses: Address[],
    private readonly credentials: Credentials,
    private readonly patienceMs: number,
  ) {}

  get trouble(): string {
    const say = (one: Address) => `${one}: ${this.#troubles.get(one) ?? "no answer in time"}`;
    return this.addresses.map(say).join("; ");
  }

  /** Returns the link to use in place of `last`, which may be `last` itself. */
  async find(last: Link | undefined, signal: AbortSignal): Promise<Link | undefined> {
    this.#troubles.clear();
    const dialled = new Set<Link>();
    const best = await this.#race(last, dialled, signal);
    for (const link of [...dialled, last]) if (link !== best) link?.retire();
    return best ?? last;
  }

  async hangUp(): Promise<void> {
    for (const link of this.#links) link.hangUp();
    await Promise.all([...this.#links].map((link) => link.ended));
  }

  async #race(last: Link | undefined, dialled: Set<Link>, signal: AbortSignal) {
    const settleAt = performance.now() + this.patienceMs / 2;
    const ready = () => [...dialled, last].find((link) => link?.open && link.ready);
    const answers = () => [...dialled].filter((link) => link.dialling).map((link) => link.answered);
    while (!signal.aborted) {
      for (const target of await this.#targets(last, signal)) {
        if (ready() || [...dialled].some((link) => this.#covers(link, target))) continue;
        const slow = [...dialled].filter(
          (link) => link.dialling && link.target.endpoint === target.endpoint,
        );
        // The oldest stays, since the broker may only be far away.
        if (slow.length >= MAX_ATTEMPTS) slow[1]?.hangUp();
        const link = this.#dial(target, signal);
        if (!link) continue;
        dialled.add(link);
        await within(HEAD_START_MS, answers(), signal);
      }
      const best = ready() ?? [last, ...dialled].find((link) => link?.open);
      if (best && (best.ready || !answers().length || performance.now() > settleAt)) return best;
      if (!best && performance.now() > this.wantedUntil) break;
      for (const link of dialled) if (!this.#links.has(link)) dialled.delete(link);
      await within((RETRY_MS * (1 + Math.random())) / 2, answers(), signal);
    }
    return undefined;
  }

  /** A slow attempt goes on, but in time gets company: the fault may be its connection's. */
  #covers(link: Link, target: Target): boolean {
    const recent = link.dialling && link.dialledAt > performance.now() - this.patienceMs;
    return link.target.endpoint === target.endpoint && (link.open || recent);
  }

  #dial(target: Target, signal: AbortSignal): Link | undefined {
    if (signal.aborted) return undefined;
    try {
      const link = new Link(target, this.credentials);
      this.#links.add(link);
      void link.ended.then(() => this.#links.delete(link));
      void link.answered.then((why) => why && this.#troubles.set(target.address, why));
      return link;
    } catch (error) {
      this.#troubles.set(target.address, messageOf(error));
      return undefined;
    }
  }

  /** In the order given, a name's records shuffled, and the broker being left at the end. */
  async #targets(last: Link | undefined, signal: AbortSignal): Promise<Target[]> {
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

  /** While a name server is slow or down, its last answer stands. */
  readonly #lookUp = (address: Address): Promise<void> => {
    const lookup =
      this.#lookups.get(address) ??
      address
        .resolve()
        .then(
          (targets) => this.#records.set(address, targets),
          (error: unknown) => this.#troubles.set(address, messageOf(error)),
        )
        .then(() => void this.#lookups.delete(address));
    this.#lookups.set(address, lookup);
    return lookup;
  };
}
