/** A host's stream to one broker, and the events in flight on it. */

import type { Target } from "../protocol/address.js";
import { type Method, openStream, type Stream } from "../transport/channel.js";
import type { Credentials } from "../protocol/credentials.js";
import { InvalidEvent } from "../protocol/errors.js";
import { afterInput } from "../transport/timers.js";
import { Outbox } from "../transport/outbox.js";
import { milliseconds, text, toNumber, v1 } from "../protocol/wire.js";

interface HostFrame {
  events: v1.IEmitRequest[];
  cancelled: number[];
  wantsReceipt?: boolean;
}

/** An event that has been sent, and has no decision yet. */
interface Pending {
  resolve: (decision: v1.IDecision | null | undefined) => void;
  reject: (error: unknown) => void;
  deadline: number;
}

const EMIT_STREAM: Method<HostFrame, v1.EmitStreamResponse> = {
  path: "/hookgate.v1.HostService/EmitStream",
  request: v1.EmitStreamRequest,
  response: v1.EmitStreamResponse,
};
const GRACE_MS = 1000; // For a decision to arrive, after the broker's own limit on an event.
const NOT_SET = Infinity; // The time of an alarm that will not ring.
const FRAMES_AHEAD = 3; // With so many frames unread, the writer waits for a receipt.
const SPLIT_THRESHOLD = 32; // So many events cost about as much as one frame's trip down a chain.
const FRAMES_UNDECIDED = 2;
const LONGEST_GAP_MS = 4; // So that events which wait for a slow handler hold nothing up.

export function unavailable(why: string): v1.IDecision {
  return {
    outcome: v1.Outcome.OUTCOME_BLOCK,
    failure: v1.Failure.FAILURE_BROKER_UNAVAILABLE,
    reason: text(`the hookgate broker is unavailable: ${why}`),
  };
}

/**
 * A host's stream to one broker. It connects as soon as it is made.
 *
 * It is `open` while it takes events, and `ready` while its broker says that it is ready.
 */
export class BrokerStream {
  open = false;
  ready = false;
  failOpenHooks: readonly string[] = [];
  /** Undefined once the host has hung up, since it hears of no new plugins then. */
  wantedHooks: readonly string[] | undefined;
  dialling = true;
  readonly dialledAt = performance.now();
  /** Resolves when dialling is over: to the reason, if the connection failed. */
  readonly answered: Promise<string | undefined>;
  readonly ended: Promise<void>;
  readonly #call: Stream<HostFrame, v1.EmitStreamResponse>["call"];
  readonly #outbox: Outbox<HostFrame>;
  readonly #pending = new Map<number, Pending>();
  #answer: ((why?: string) => void) | undefined;
  #lastId = 0;
  #framesWritten = 0;
  #framesRead = 0;
  #lastIds: number[] = []; // One from each of the latest frames.
  #lastWrite = 0;
  #onReceipt: (() => void) | undefined;
  #maxPayloadBytes = 0;
  #eventTimeoutMs = 0;
  // One timer for all deadlines, since most are met and a timer each is costly.
  #alarm: NodeJS.Timeout | undefined;
  #alarmAt = NOT_SET;

  /** Throws if the credentials cannot be read. */
  constructor(
    readonly target: Target,
    credentials: Credentials,
  ) {
    const { call, ended } = openStream(target, credentials, EMIT_STREAM);
    this.#call = call.on("data", (frame: v1.EmitStreamResponse) => {
      this.#receive(frame);
    });
    this.#outbox = new Outbox<HostFrame>(() => ({ events: [], cancelled: [] }), {
      write: (frame, done) => {
        this.#write(frame, done);
      },
      end: () => call.end(),
      delayMs: () => this.#delayMs(),
    });
    this.answered = new Promise((resolve) => (this.#answer = resolve));
    this.ended = ended.then(({ why }) => {
      this.#end(why);
    });
  }

  /** After this time, a working broker's decision has arrived. */
  get longestEventMs(): number {
    return this.#eventTimeoutMs + GRACE_MS;
  }

  send(
    event: {
      hook: string;
      payload: Uint8Array;
      traceparent: string | undefined;
      probe?: true;
      opensApproval?: true;
    },
    timeoutMs: number | undefined,
    signal: AbortSignal | undefined,
  ): Promise<v1.IDecision | null | undefined> {
    const size = event.payload.length;
    if (size > this.#maxPayloadBytes) {
      throw new InvalidEvent(
        `the payload is ${size.toLocaleString("en")} bytes, over the limit of ` +
          `${this.#maxPayloadBytes.toLocaleString("en")} (limits.payload_bytes)`,
      );
    }
    const id = ++this.#lastId;
    const count = this.#outbox.frame(size).events.push({
      id,
      hook: event.hook,
      payload: event.payload,
      traceparent: event.traceparent,
      probe: event.probe,
      opensApproval: event.opensApproval,
      // The broker gives up a little sooner, so that its decision can say who was slow.
      timeoutMs:
        timeoutMs === undefined ? null : milliseconds(timeoutMs - Math.min(timeoutMs / 5, 250)),
    });
    const deadline = performance.now() + Math.min(this.longestEventMs, timeoutMs ?? Infinity);
    this.#setAlarm(deadline);
    const decided = new Promise<v1.IDecision | null | undefined>((resolve, reject) => {
      this.#pending.set(id, { resolve, reject, deadline });
    });
    // A burst is split in two frames. With one, the host, the broker and the plugins would work
    // in turn, and never at the same time.
    if (count >= SPLIT_THRESHOLD && count * 2 >= this.#pending.size) this.#outbox.seal();
    if (!signal) return decided;
    const cancel = () => {
      this.#take(id)?.reject(signal.reason);
      if (this.open) this.#outbox.frame().cancelled.push(id);
      else this.drain();
    };
    signal.addEventListener("abort", cancel);
    return decided.finally(() => {
      signal.removeEventListener("abort", cancel);
    });
  }

  /** Takes no more events, and ends once those in flight have their decisions. */
  drain(): void {
    this.open = false;
    if (this.#pending.size) this.#outbox.close();
    else this.hangUp();
  }

  hangUp(): void {
    this.#answer?.();
    this.#end("the connection was closed");
    this.#call.cancel();
  }

  #end(why: string): void {
    this.open = false;
    this.dialling = false;
    clearTimeout(this.#alarm);
    this.#answer?.(why);
    // They are never sent again, since an `on` handler may already have run.
    for (const id of this.#pending.keys()) this.#fail(id, why);
  }

  /**
   * Has the next frame gather events while the latest frames are all still undecided. A steady flow
   * of events, each sent at once, would use all of a chain's time on small frames.
   */
  #delayMs(): number {
    const undecided = this.#lastIds.filter((id) => this.#pending.has(id));
    if (undecided.length < FRAMES_UNDECIDED) return 0;
    return Math.max(0, this.#lastWrite + LONGEST_GAP_MS - performance.now());
  }

  /** Small frames can be written faster than a busy broker reads them, and would pile up. */
  #write(frame: HostFrame, done: () => void): void {
    const last = frame.events.at(-1);
    if (last) {
      this.#lastIds = [...this.#lastIds, Number(last.id)].slice(-FRAMES_UNDECIDED);
      this.#lastWrite = performance.now();
    }
    this.#framesWritten++;
    frame.wantsReceipt = this.#framesWritten - this.#framesRead >= FRAMES_AHEAD;
    const resume = () => {
      const tooFar = this.#framesWritten - this.#framesRead >= FRAMES_AHEAD;
      this.#onReceipt = tooFar ? resume : undefined;
      if (!tooFar) done();
    };
    this.#call.write(frame, resume);
  }

  #receive(frame: v1.EmitStreamResponse): void {
    this.#framesRead = toNumber(frame.framesRead);
    this.#onReceipt?.();
    this.#outbox.endPause();
    const welcome = frame.welcome as v1.Welcome | null;
    if (welcome) {
      this.#maxPayloadBytes = welcome.maxPayloadBytes;
      this.#eventTimeoutMs = welcome.eventTimeoutMs;
      this.ready = welcome.ready;
      this.failOpenHooks = welcome.failOpenHooks;
      this.wantedHooks = welcome.wantedHooks;
      if (this.dialling) {
        this.open = true;
        this.dialling = false;
        this.#answer?.();
      }
    }
    for (const result of frame.results as v1.EmitResult[]) {
      const pending = this.#take(toNumber(result.id));
      if (result.error) pending?.reject(new InvalidEvent(result.error));
      else pending?.resolve(result.decision);
    }
    if (frame.draining || !this.open) this.drain();
  }

  #setAlarm(when: number): void {
    if (when >= this.#alarmAt) return;
    clearTimeout(this.#alarm);
    this.#alarmAt = when;
    this.#alarm = afterInput(Math.max(when - performance.now(), 5), () => {
      this.#expire();
    });
  }

  #expire(): void {
    const now = performance.now();
    const before = this.#pending.size;
    this.#alarmAt = NOT_SET;
    let next = NOT_SET;
    for (const [id, { deadline }] of this.#pending) {
      if (deadline <= now) this.#fail(id, "no decision came in time");
      else next = Math.min(next, deadline);
    }
    this.#setAlarm(next);
    // A working broker always answers in time, even if a plugin does not.
    if (this.#pending.size < before) this.drain();
  }

  #fail(id: number, why: string): void {
    this.#take(id)?.resolve(unavailable(`${this.target.address}: ${why}`));
  }

  #take(id: number): Pending | undefined {
    const pending = this.#pending.get(id);
    this.#pending.delete(id);
    return pending;
  }
}
