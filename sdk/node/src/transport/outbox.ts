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

  constructor(
    private readonly newFrame: () => Frame,
    private readonly stream: { write(frame: Frame, done: () => void): unknown; end(): unknown },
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
