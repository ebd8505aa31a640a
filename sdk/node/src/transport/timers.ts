/** Waiting, in a process whose event loop the host may keep busy. */

const MAX_TIMER_MS = 2 ** 31 - 1;

/** A timer that first lets in what has arrived, so that a stall here is not blamed on a broker. */
export function afterInput(ms: number, ring: () => void): NodeJS.Timeout {
  return setTimeout(() => setImmediate(ring), Math.min(ms, MAX_TIMER_MS));
}

/** Resolves when the time is up, one of the promises settles, or the signal is aborted. */
export function within(
  ms: number,
  promises: Promise<unknown>[],
  signal: AbortSignal | undefined,
): Promise<void> {
  if (ms <= 0 || signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = afterInput(ms, wake);
    signal?.addEventListener("abort", wake);
    for (const promise of promises) promise.then(wake, wake);
  });
}
