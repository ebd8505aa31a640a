/**
 * Carries one call's requests to the broker's store, and brings the results back.
 *
 * A request has no error result. If the store cannot answer, the broker fails the call and cancels
 * it. What only the SDK can know to be wrong is kept as the call's failure. Either way, a handler
 * that catches the error has still failed.
 */

import { StoreError } from "../protocol/errors.js";
import * as json from "../protocol/json.js";
import type { Memory, State } from "../protocol/memory.js";
import { toNumber, type v1 } from "../protocol/wire.js";
import { Pending } from "./pending.js";
import * as requests from "./store-requests.js";

const MAX_LABELS = 256;
const ENDED = "the call has ended: the store failed, the time ran out, or the event is decided";
export const LABELS_NOT_SENT =
  "this handler reads event.labels where the SDK could not see it: subscribe it with labels: true";

/** A stream's way to the store. */
export interface StoreLink {
  /** The broker's, from its first frame. */
  revision: number;
  /** Returns false, and sends nothing, if the request's call has ended. */
  send(request: v1.IStoreRequest): boolean;
}

/** The two ends of a request's promise. */
interface Waiter {
  resolve(result: v1.StoreResult): void;
  reject(error: StoreError): void;
}

/** One call's use of the store. It exists only once the handler has used it. */
export class CallStore implements Memory {
  readonly addedLabels = new Set<string>();
  /** Whether the handler read labels that its call did not carry. */
  missedLabels = false;
  hasSet = false;
  #failure: StoreError | undefined;
  readonly #waiters = new Map<number, Waiter>();
  /** Each request so far. Its id is its place here, counting from 1. */
  readonly #requests: Pending<unknown>[] = [];
  /** The requests whose results the verdict may depend on, with their names for an error. */
  readonly #reads = new Map<Pending<unknown>, string>();

  constructor(
    private readonly call: v1.Call,
    private readonly link: StoreLink,
  ) {}

  /** A handler cannot wait here. So it fails, and the runner may fetch them and run it again. */
  get labels(): ReadonlySet<string> {
    this.#requireRevision1("labels");
    if (!this.call.labels) {
      this.missedLabels = true;
      this.#fail(LABELS_NOT_SENT);
    }
    const names = this.call.labels.names ?? [];
    return new Proxy(new Set([...names, ...this.addedLabels]), READ_ONLY);
  }

  readonly addLabel = (name: string): void => {
    this.#requireRevision1("labels");
    const label = requests.label(name);
    if (this.call.decision) {
      this.#fail("an observer is called after the decision, so it cannot add a label");
    }
    if (!this.addedLabels.has(label) && this.addedLabels.size === MAX_LABELS) {
      this.#fail(`a conversation may have at most ${MAX_LABELS} labels`);
    }
    this.addedLabels.add(label);
  };

  readonly count = (name: string, options: unknown): Promise<number> => {
    this.#requireRevision1("counters");
    const request = requests.count(name, options);
    return this.#read("event.count", request, (result) => toNumber(result.total));
  };

  get state(): State {
    this.#requireRevision1("state");
    // Frozen, since a value that was assigned to it would be lost with no error.
    return Object.freeze<State>({
      get: <T>(key: string, options: unknown) =>
        this.#read("event.state.get", requests.get(key, options), valueOf) as Promise<T>,
      set: (key, value, options) => this.#write(requests.set(key, value, options)),
      delete: (key, options) => this.#write(requests.remove(key, options)),
    });
  }

  /** Puts the labels in the call, for a second run of its handler. */
  async fetchLabels(): Promise<void> {
    const request = { getLabels: {} };
    this.call.labels = await this.#request("event.labels", request, (result) => result.labels);
  }

  receive(result: v1.StoreResult): void {
    const id = toNumber(result.id);
    this.#waiters.get(id)?.resolve(result);
    this.#waiters.delete(id);
  }

  /** Wakes whatever still waits, because the call has ended. */
  end(): void {
    for (const waiter of this.#waiters.values()) waiter.reject(new StoreError(ENDED));
    this.#waiters.clear();
  }

  /**
   * Throws if the handler, which has now returned, went on without something that it asked for.
   * A block stands even if a result was not used, as when the first of two counts settled it.
   */
  check(blocks: boolean): void {
    if (this.#failure) throw this.#failure;
    if (blocks) return;
    for (const [read, name] of this.#reads) {
      if (!read.wasUsed) this.#failAsNotAwaited(name);
    }
  }

  /** Resolves once no request is under way. The broker refuses a reply that comes earlier. */
  async settled(): Promise<void> {
    for (const request of this.#requests) await request.settled;
  }

  #read<T>(name: string, request: v1.IStoreRequest, pick: (result: v1.StoreResult) => T) {
    const pending = this.#request(name, request, pick);
    this.#reads.set(pending, name);
    return pending;
  }

  #write(request: v1.IStoreRequest): Promise<void> {
    this.hasSet = true;
    return this.#request("event.state.set", request, () => undefined);
  }

  #request<T>(name: string, request: v1.IStoreRequest, pick: (result: v1.StoreResult) => T) {
    const id = this.#requests.length + 1;
    const result = new Promise<v1.StoreResult>((resolve, reject) => {
      const isSent = this.link.send({ ...request, id, callId: this.call.id });
      if (isSent) this.#waiters.set(id, { resolve, reject });
      else reject(new StoreError(ENDED));
    });
    const pending = new Pending(result.then(pick), () => this.#failAsNotAwaited(name));
    this.#requests.push(pending);
    return pending;
  }

  /** An older broker ignores what it does not know, which could let an event through. */
  #requireRevision1(feature: string): void {
    if (this.link.revision < 1) this.#fail(`this broker is too old for ${feature}: upgrade it`);
  }

  #failAsNotAwaited(name: string): never {
    this.#fail(`${name} gives a promise, and the handler did not wait for it: add await`);
  }

  #fail(message: string): never {
    const error = new StoreError(message);
    this.#failure ??= error;
    throw error;
  }
}

function valueOf(result: v1.StoreResult): unknown {
  return result.value.length ? json.parse(json.decode(result.value)) : undefined;
}

const SET_EDITS: unknown[] = ["add", "delete", "clear"];

/** On a plain set, an edit would be lost with no error, and `"private" in labels` always false. */
const READ_ONLY: ProxyHandler<Set<string>> = {
  get(labels, key) {
    if (SET_EDITS.includes(key)) {
      throw new TypeError("event.labels is read-only: use event.addLabel(name)");
    }
    const member: unknown = Reflect.get(labels, key);
    const isMethod = typeof member === "function" && key !== "constructor";
    return isMethod ? (member.bind(labels) as unknown) : member;
  },
  has: (labels, key) => (typeof key === "string" ? labels.has(key) : key in labels),
};
