/** Packs what is to be written to a stream into frames. */

const FRAME_BYTES = 1 << 20;
const ITEM_BYTES = 256; // Allows for what a frame's item holds besides its payload.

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
  #pause: NodeJS.Timeout | undefined;

  constructor(
    private readonly newFrame: () => Frame,
    private readonly stream: {
      write(frame: Frame, done: () => void): unknown;
      end(): unknown;
      /** For how long a frame that has room should wait for more items. */
      delayMs?(): number;
    },
  ) {}

  /** The frame to which the caller must now add an item of about `size` bytes. */
  frame(size = 0): Frame {
    size += ITEM_BYTES;
    let last = this.#frames.at(-1);
    if (!last || last.sealed || last.size + size > FRAME_BYTES) {
      last = { frame: this.newFrame(), size: 0 };
      this.#frames.push(last);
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
    this.endPause();
  }

  /** Has a frame that waits for more items ask again whether it should. */
  readonly endPause = (): void => {
    if (!this.#pause) return;
    clearTimeout(this.#pause);
    this.#pause = undefined;
    process.nextTick(this.#write);
  };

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
    const hasRoom = this.#frames.length === 1 && !this.#frames[0]?.sealed;
    const delayMs = hasRoom ? this.stream.delayMs?.() : 0;
    if (delayMs) {
      this.#pause = setTimeout(this.endPause, delayMs);
      return;
    }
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
