/** Runs a plugin's handlers on the calls from one broker. Frames come in and frames go out. */

import { inspect } from "node:util";

import type { Call } from "./api.js";
import { Decision } from "./decision.js";
import { Incoming } from "./event.js";
import * as json from "./json.js";
import type { Plugin } from "./plugin.js";
import { toVerdict } from "./verdicts.js";
import { type Outbox, text, type Uint64, v1 } from "./wire.js";

export type PluginFrame = v1.IAttachRequest & { replies: v1.IReply[]; logs: v1.ILogLine[] };

const VERDICTS = {
  block: v1.Verdict.VERDICT_BLOCK,
  ask: v1.Verdict.VERDICT_ASK,
  answer: v1.Verdict.VERDICT_ANSWER,
};
// Not a payload, so the broker rejects the edit but still sees the verdict beside it.
const BAD_EDIT = Buffer.from("null");
const CLOCK_DRIFT = 0.001; // More than two machines' clocks drift apart, in seconds per second.

class RunningCall implements Call {
  readonly eventId: string;
  readonly hook: string;
  readonly traceparent: string | undefined;
  #controller: AbortController | undefined; // Costly, and most handlers never ask for it.

  constructor(event: v1.Event) {
    this.eventId = event.id;
    this.hook = event.hook;
    this.traceparent = event.traceparent || undefined;
  }

  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  abort(): void {
    (this.#controller ??= new AbortController()).abort();
  }
}

export class Runner {
  readonly #running = new Map<number | string, RunningCall>();
  #maxPayloadBytes = 0;
  #lead = 0;
  #leadAt = 0;

  constructor(
    private readonly plugin: Plugin,
    readonly outbox: Outbox<PluginFrame>,
  ) {
    outbox.frame().register = plugin.registration;
  }

  receive(frame: v1.AttachResponse): void {
    const now = performance.now() / 1000;
    const accepted = frame.accepted as v1.Accepted | null;
    if (accepted) {
      this.#maxPayloadBytes = accepted.maxPayloadBytes;
      [this.#lead, this.#leadAt] = [now - accepted.sentAt, now];
      this.plugin.configure(json.decode(accepted.settings));
    }
    const calls = frame.calls as v1.Call[];
    const last = calls.at(-1);
    if (last) {
      // The least lead of our clock over the broker's belongs to a frame that did not wait.
      // It shows how long the others did, say while this process was stopped.
      const drift = (now - this.#leadAt) * CLOCK_DRIFT;
      this.#lead = Math.min(this.#lead + drift, now - last.sentAt);
      this.#leadAt = now;
      for (const call of calls) void this.#run(call);
    }
    for (const id of frame.cancelled) {
      this.#running.get(keyOf(id))?.abort();
      this.#running.delete(keyOf(id));
    }
    if (frame.ping) this.outbox.frame().pong = {};
  }

  close(): void {
    for (const running of this.#running.values()) running.abort();
    this.#running.clear();
  }

  async #run(call: v1.Call): Promise<void> {
    const deadline = call.sentAt + this.#lead + call.timeoutMs / 1000;
    if (performance.now() / 1000 >= deadline) return; // The broker's cancellation follows.
    const wire = call.event as v1.Event;
    const key = keyOf(call.id);
    const running = new RunningCall(wire);
    this.#running.set(key, running);
    let reply: v1.IReply = { id: call.id, verdict: v1.Verdict.VERDICT_NO_OPINION };
    try {
      const handler = this.plugin.handlers.get(wire.hook)?.get(call.handler);
      if (!handler) throw new Error(`there is no handler "${call.handler}" on ${wire.hook}`);
      const { run, observes } = handler;
      const incoming = new Incoming(wire);
      if (observes) await run(incoming.event, new Decision(call.decision, wire.payload), running);
      else this.#fill(reply, incoming, await run(incoming.event, running));
    } catch (error) {
      reply = { id: call.id, error: text(inspect(error)) };
    }
    if (this.#running.delete(key)) {
      const bytes = (reply.payload?.length ?? 0) + (reply.answer?.length ?? 0);
      this.outbox.frame(bytes + 3 * (reply.reason ?? reply.error ?? "").length).replies.push(reply);
    }
  }

  #fill(reply: v1.IReply, incoming: Incoming, returned: unknown): void {
    const verdict = toVerdict(returned);
    try {
      reply.payload = this.#limited(incoming.rewrite());
    } catch (error) {
      if (!verdict) throw error;
      reply.payload = BAD_EDIT;
    }
    if (verdict) {
      reply.verdict = VERDICTS[verdict.kind];
      reply.reason = text(verdict.reason);
      if (verdict.kind === "answer") {
        reply.answer = this.#limited(Buffer.from(json.stringify(verdict.result)));
      }
    }
  }

  #limited(bytes: Buffer | undefined): Buffer | undefined {
    if (bytes && bytes.length > this.#maxPayloadBytes) {
      const limit = this.#maxPayloadBytes.toLocaleString("en");
      throw new RangeError(`the reply is over the limit of ${limit} bytes`);
    }
    return bytes;
  }
}

function keyOf(id: Uint64): number | string {
  return typeof id === "number" ? id : id.high ? id.toString() : id.low;
}
