/**
 * Runs a plugin's handlers on the calls from one broker. Frames come in and frames go out.
 *
 * A call ends in one of three ways:
 *
 * 1. Its handler returns or throws, and the reply is sent.
 * 2. The broker cancels it. Its signal is aborted, and its reply is dropped.
 * 3. Its deadline passes before it can start. It is never run, and the broker cancels it.
 */

import { inspect } from "node:util";

import type { Call } from "./api.js";
import { BrokerClock } from "./broker-clock.js";
import { Decision } from "../protocol/decision.js";
import { HandlerError } from "../protocol/errors.js";
import { Incoming } from "./event.js";
import * as json from "../protocol/json.js";
import type { Memory } from "../protocol/memory.js";
import { Misreads, refuseOpenClawContext } from "./misreads.js";
import type { Plugin, Registered } from "./plugin.js";
import { type CallStore, LABELS_NOT_SENT, type StoreLink } from "./store.js";
import { isObjection, type ReadVerdict, toVerdict } from "../protocol/verdicts.js";
import { show } from "./warnings.js";
import type { Outbox } from "../transport/outbox.js";
import { MAX_BYTES_PER_CHARACTER, text, type Uint64, v1 } from "../protocol/wire.js";

export type PluginFrame = v1.IAttachRequest & { replies: v1.IReply[]; logs: v1.ILogLine[] };

/** A call's 64-bit id as a key for a Map: a number if it fits in 32 bits, or else its digits. */
type CallKey = number | string;

const VERDICTS = {
  block: v1.Verdict.VERDICT_BLOCK,
  ask: v1.Verdict.VERDICT_ASK,
  answer: v1.Verdict.VERDICT_ANSWER,
};
// This is not a payload, so the broker rejects the edit but still sees the verdict beside it.
const BAD_EDIT = Buffer.from("null");
const OBSERVER_VERDICT = "an observer's verdict is ignored; to stop an event, use guard or on";
const OBSERVER_NOTE =
  "an observer's note is ignored, since the host has its decision; use guard or on";
// One more than the broker keeps, so that it sees that notes were left out, and warns of that.
const MAX_NOTES = 17;
// Handlers that compute hold the event loop. After this long, no more are started until the
// replies so far have been written. Otherwise a long burst would be answered all at once, too late.
const SLICE_MS = 20;
const PAUSE_MS = 1;

/** What a handler gets as its last argument. */
class RunningCall implements Call {
  readonly eventId: string;
  readonly hook: string;
  readonly traceparent: string | undefined;
  #controller: AbortController | undefined; // Made on first use, which saves about 5 µs a call.
  readonly #incoming: Incoming;

  static {
    refuseOpenClawContext(this.prototype, (call) => call.#incoming.misreads);
  }

  constructor(incoming: Incoming) {
    const event = incoming.wire;
    this.#incoming = incoming;
    this.eventId = event.id;
    this.hook = event.hook;
    this.traceparent = event.traceparent || undefined;
  }

  get caller(): string {
    return this.#incoming.caller;
  }

  get payload(): json.JsonObject {
    return this.#incoming.payload;
  }

  get note(): (text: string) => void {
    return this.#incoming.note.bind(this.#incoming);
  }

  get labels(): Memory["labels"] {
    return this.#incoming.memory.labels;
  }

  get addLabel(): Memory["addLabel"] {
    return this.#incoming.memory.addLabel;
  }

  get count(): Memory["count"] {
    return this.#incoming.memory.count;
  }

  get state(): Memory["state"] {
    return this.#incoming.memory.state;
  }

  receive(result: v1.StoreResult): void {
    this.#incoming.store?.receive(result);
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  abort(): void {
    this.#controller ??= new AbortController();
    this.#controller.abort();
    this.#incoming.store?.end();
  }
}

/** The plugin's end of one stream, without the stream itself. */
export class Runner {
  /** The calls that have started, and that the broker still waits for. */
  readonly #running = new Map<CallKey, RunningCall>();
  /** Calls that wait for the next slice, oldest first. */
  readonly #deferred = new Map<CallKey, v1.Call>();
  #nextSlice: NodeJS.Timeout | undefined;
  // The broker's first frame sets these two.
  #maxPayloadBytes = 0;
  #clock = new BrokerClock(0, 0);
  #warningsSent = 0;
  readonly #link: StoreLink = { revision: 0, send: (request) => this.#sendRequest(request) };

  constructor(
    private readonly plugin: Plugin,
    readonly outbox: Outbox<PluginFrame>,
  ) {
    outbox.frame().register = plugin.registration;
    this.#sendWarnings();
  }

  receive(frame: v1.AttachResponse): void {
    const now = performance.now() / 1000;
    const accepted = frame.accepted as v1.Accepted | null;
    if (accepted) {
      this.#maxPayloadBytes = accepted.maxPayloadBytes;
      this.#link.revision = accepted.revision;
      this.#clock = new BrokerClock(accepted.sentAt, now);
      this.plugin.configure(json.decode(accepted.settings));
    }
    const calls = frame.calls as v1.Call[];
    const last = calls.at(-1);
    if (last) {
      this.#clock.update(last.sentAt, now);
      const sliceEnds = now * 1000 + SLICE_MS;
      for (const call of calls) {
        const time = performance.now();
        if (this.#nextSlice || time > sliceEnds) this.#defer(call);
        else void this.#run(call, time);
      }
    }
    for (const result of frame.storeResults as v1.StoreResult[]) {
      this.#running.get(keyOf(result.callId))?.receive(result);
    }
    for (const id of frame.cancelled) {
      this.#running.get(keyOf(id))?.abort();
      this.#running.delete(keyOf(id));
      this.#deferred.delete(keyOf(id));
    }
    if (frame.ping) this.outbox.frame().pong = {};
  }

  /** Aborts every call, because the stream has ended. */
  close(): void {
    for (const running of this.#running.values()) running.abort();
    this.#running.clear();
    this.#deferred.clear();
  }

  #defer(call: v1.Call): void {
    this.#deferred.set(keyOf(call.id), call);
    this.#nextSlice ??= setTimeout(this.#startDeferred, PAUSE_MS);
  }

  /** Starts deferred calls in order for one slice, and then pauses for the stream. */
  readonly #startDeferred = (): void => {
    const sliceEnds = performance.now() + SLICE_MS;
    for (const [key, call] of this.#deferred) {
      const time = performance.now();
      if (time > sliceEnds) break;
      this.#deferred.delete(key);
      void this.#run(call, time);
    }
    this.#nextSlice = this.#deferred.size ? setTimeout(this.#startDeferred, PAUSE_MS) : undefined;
  };

  async #run(call: v1.Call, nowMs: number): Promise<void> {
    const deadline = this.#clock.toLocal(call.sentAt) + call.timeoutMs / 1000;
    if (nowMs / 1000 >= deadline) return; // The broker's cancellation follows.
    const wire = call.event as v1.Event;
    const key = keyOf(call.id);
    const misreads = new Misreads(this.plugin.warnings);
    const incoming = new Incoming(wire, misreads, call, this.#link);
    const running = new RunningCall(incoming);
    this.#running.set(key, running);
    let reply: v1.IReply = { id: call.id, verdict: v1.Verdict.VERDICT_NO_OPINION };
    const handler = this.plugin.handlers.get(wire.hook)?.get(call.handler);
    try {
      if (!handler) throw new Error(`there is no handler "${call.handler}" on ${wire.hook}`);
      const { run, observes, place } = handler;
      if (observes) {
        const decision = new Decision(call.decision, wire.payload);
        const returned = await run(incoming.event, decision, running);
        if (isObjection(returned)) this.plugin.warnings.add(`${show(place)}: ${OBSERVER_VERDICT}`);
        if (incoming.notes) this.plugin.warnings.add(`${show(place)}: ${OBSERVER_NOTE}`);
      } else {
        this.#fill(reply, incoming, await run(incoming.event, running));
        if (reply.verdict === v1.Verdict.VERDICT_NO_OPINION) misreads.rethrow();
      }
      incoming.store?.check(reply.verdict === v1.Verdict.VERDICT_BLOCK);
    } catch (error) {
      reply = { id: call.id, error: text(report(error)) };
    }
    const { store } = incoming;
    if (store) {
      await store.settled();
      // Only a guard is safe to call twice.
      if (handler?.isGuard && store.missedLabels && !store.hasSet) {
        return this.#runAgainWithLabels(call, handler, store);
      }
      if (!reply.error) reply.addLabels = [...store.addedLabels];
    }
    this.#sendWarnings();
    if (this.#running.delete(key)) this.#sendReply(reply);
  }

  async #runAgainWithLabels(call: v1.Call, guard: Registered, store: CallStore): Promise<void> {
    const warning = `${show(guard.place)}: ${LABELS_NOT_SENT}, or it runs twice each time`;
    this.plugin.warnings.add(warning);
    try {
      await store.fetchLabels();
    } catch {
      return; // The broker has cancelled the call.
    }
    if (this.#running.delete(keyOf(call.id))) await this.#run(call, performance.now());
  }

  #sendReply(reply: v1.IReply): void {
    const bytes = (reply.payload?.length ?? 0) + (reply.answer?.length ?? 0);
    let characters = (reply.reason ?? reply.error ?? "").length;
    if (reply.notes) characters += reply.notes.join("").length;
    if (reply.moreAsks) characters += JSON.stringify([reply.approvers, reply.moreAsks]).length;
    if (reply.addLabels) characters += reply.addLabels.join("").length;
    this.outbox.frame(bytes + MAX_BYTES_PER_CHARACTER * characters).replies.push(reply);
  }

  #sendRequest(request: v1.IStoreRequest): boolean {
    if (!this.#running.has(keyOf(request.callId as Uint64))) return false;
    const name = request.count?.name ?? request.getState?.key ?? request.setState?.key ?? "";
    const bytes = request.setState?.value?.length ?? 0;
    const frame = this.outbox.frame(bytes + MAX_BYTES_PER_CHARACTER * name.length);
    frame.storeRequests ??= [];
    frame.storeRequests.push(request);
    return true;
  }

  #sendWarnings(): void {
    const { texts } = this.plugin.warnings;
    if (texts.length === this.#warningsSent) return;
    const frame = this.outbox.frame();
    frame.warnings = [...(frame.warnings ?? []), ...texts.slice(this.#warningsSent)];
    this.#warningsSent = texts.length;
  }

  /** Adds what a handler returned, and its edits, to a reply. Throws if either is invalid. */
  #fill(reply: v1.IReply, incoming: Incoming, returned: unknown): void {
    const verdict = toVerdict(returned);
    try {
      reply.payload = this.#limited(incoming.rewrite());
    } catch (error) {
      if (!verdict) throw error;
      reply.payload = BAD_EDIT;
    }
    if (incoming.notes) reply.notes = incoming.notes.slice(0, MAX_NOTES).map(text);
    if (verdict) {
      reply.verdict = VERDICTS[verdict.kind];
      reply.reason = text(verdict.reason);
      // The broker judges the name. An error here could get the objection skipped.
      if (verdict.rule) reply.rule = text(verdict.rule);
      if (verdict.approvers || verdict.more) this.#addAsks(reply, verdict);
      if (verdict.kind === "answer") {
        reply.answer = this.#limited(Buffer.from(json.stringify(verdict.result)));
      }
    }
  }

  /** A broker of the first release ignores these fields, and would let any user approve. */
  #addAsks(reply: v1.IReply, { approvers = [], more = [] }: ReadVerdict): void {
    reply.approvers = approvers.map(text);
    reply.moreAsks = more.map((ask) => ({
      reason: text(ask.reason),
      rule: text(ask.rule),
      approvers: ask.approvers?.map(text),
    }));
    if (this.#link.revision >= 1) return;
    reply.reason = text([reply.reason, ...more.map((ask) => ask.reason)].join("; "));
    if (approvers.length || more.some((ask) => ask.approvers?.length))
      reply.verdict = VERDICTS.block;
  }

  #limited(bytes: Buffer | undefined): Buffer | undefined {
    if (bytes && bytes.length > this.#maxPayloadBytes) {
      const limit = this.#maxPayloadBytes.toLocaleString("en");
      throw new RangeError(`the reply is over the limit of ${limit} bytes`);
    }
    return bytes;
  }
}

/** It is never empty, since the broker would read that as no error. */
function report(error: unknown): string {
  return error instanceof HandlerError && error.message ? error.message : inspect(error);
}

function keyOf(id: Uint64): CallKey {
  if (typeof id === "number") return id;
  return id.high ? id.toString() : id.low;
}
