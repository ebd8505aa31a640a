/** Turns the times that a broker sends into times on this process's clock. All are in seconds. */

const DRIFT = 0.001; // More than two machines' clocks drift apart, in seconds per second.

/**
 * An estimate of the offset between our monotonic clock and one broker's.
 *
 * Each frame says when it was sent. Our time minus that time is the offset, plus the time that
 * the frame took to be read. So the smallest such difference so far is the best estimate. With
 * it, a call that waited, for example while this process was stopped, keeps its real deadline.
 */
export class BrokerClock {
  #offset: number;
  #updatedAt: number;

  constructor(sentAt: number, now: number) {
    this.#offset = now - sentAt;
    this.#updatedAt = now;
  }

  /** Takes in one more frame. An old estimate grows slowly, since the clocks may drift. */
  update(sentAt: number, now: number): void {
    const drift = (now - this.#updatedAt) * DRIFT;
    this.#offset = Math.min(this.#offset + drift, now - sentAt);
    this.#updatedAt = now;
  }

  toLocal(brokerTime: number): number {
    return brokerTime + this.#offset;
  }
}
