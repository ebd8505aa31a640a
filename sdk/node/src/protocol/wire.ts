/** What both ends of a stream share: the proto's messages, its words, and packed frames. */

import generated from "../../generated/proto.cjs";

export import v1 = generated.hookgate.v1;

/** A `uint64` as it is decoded. */
export type Uint64 = v1.Call["id"];

export const MAX_REASON = 4096;
const FRAME_BYTES = 1 << 20;
const ITEM_BYTES = 256; // Allows for what a frame's item holds besides its payload.

export function toNumber(value: Uint64): number {
  return typeof value === "number" ? value : value.toNumber();
}

/** For a `timeoutMs` field, where 0 would mean no timeout. */
export function milliseconds(value: number): number {
  return Math.min(Math.max(1, Math.round(value)), 2 ** 32 - 1);
}

export function checkDuration(name: string, value: number | undefined): void {
  if (value !== undefined && !(Number.isFinite(value) && value > 0)) {
    throw new RangeError(`${name} must be a positive number of milliseconds`);
  }
}

/** For a string field, which cannot hold a lone surrogate. The broker makes the exact cut. */
export function text(value: string): string {
  return value.slice(0, 2 * MAX_REASON).toWellFormed();
}

/** An enum's words by number: OUTCOME_PASS is "pass". Zero has none. */
export function words(values: object): (string | undefined)[] {
  const table: string[] = [];
  for (const [name, number] of Object.entries(values) as [string, number][]) {
    if (number) table[number] = name.slice(name.indexOf("_") + 1).toLowerCase();
  }
  return table;
}

/**
 * Frames on their way to a stream's one writer.
 *
 * An idle writer sends before the event loop's next turn. What arrives during a write shares the
 * next frame.
 */
export class Outbox<Frame> {
  /** About how many bytes are unwritten. */
  size = 0;
  readonly #frames: { frame: Frame; size: number; sealed?: true }[] = [];
  #writing = false;
  #closed = false;

  constructor(
    private readonly newFrame: () => Frame,
    private readonly stream: { write(frame: Frame, done: () => void): unknown; end(): unknown },
  ) {}

  /** The frame to which the caller must now add an item of about `size` bytes. */
  frame(size = 0): Frame {
    size += ITEM_BYTES;
    let last = this.#frames.at(-1);
    if (!last || last.sealed || last.size + size > FRAME_BYTES) {
      this.#frames.push((last = { frame: this.newFrame(), size: 0 }));
    }
    last.size += size;
    this.size += size;
    this.#wake();
    return last.frame;
  }

  /** Has the next item start a new frame. */
  seal(): void {
    const last = this.#frames.at(-1);
    if (last) last.sealed = true;
  }

  /** Half-closes the stream once everything is written. */
  close(): void {
    this.#closed = true;
    this.#wake();
  }

  #wake(): void {
    if (!this.#writing) {
      this.#writing = true;
      process.nextTick(this.#write);
    }
  }

  readonly #write = (): void => {
    const next = this.#frames.shift();
    if (next) {
      this.stream.write(next.frame, () => {
        this.size -= next.size;
        this.#write();
      });
    } else if (this.#closed) {
      this.stream.end(); // `writing` stays set, so nothing is written after the end.
    } else {
      this.#writing = false;
    }
  };
}
