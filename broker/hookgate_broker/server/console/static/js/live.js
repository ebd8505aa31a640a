/** Follows the broker's stream of changes. */

import { request } from "./api.js";

const RETRY_MS = 1000;
const SILENCE_MS = 10_000; // The broker sends a frame every two seconds.
const HIDDEN_PAUSE_MS = 15_000;

/**
 * @typedef {object} Listener
 * @property {(topics: string[]) => void} changed The first frame of a stream names every topic.
 * @property {() => void} lost
 */

/**
 * Connects again and again, until the signal.
 * @param {Listener} listener
 * @param {AbortSignal} signal
 */
export async function follow(listener, signal) {
  while (!signal.aborted) {
    try {
      await readWhileVisible(listener, signal);
      await pause(HIDDEN_PAUSE_MS);
    } catch {
      if (!signal.aborted) listener.lost();
      await pause(RETRY_MS);
    }
  }
}

/**
 * A browser opens only six connections to one server, so a hidden tab must not hold one.
 * @param {Listener} listener
 * @param {AbortSignal} signal
 */
async function readWhileVisible(listener, signal) {
  const connection = new AbortController();
  const close = () => connection.abort();
  let watchdog = setTimeout(close, SILENCE_MS);
  try {
    const { body } = await request("live", {
      signal: AbortSignal.any([signal, connection.signal]),
    });
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    do {
      const chunk = await reader?.read();
      if (!chunk || chunk.done) throw new Error("the stream has ended");
      clearTimeout(watchdog);
      watchdog = setTimeout(close, SILENCE_MS);
      const lines = (unfinished + chunk.value).split("\n");
      unfinished = lines.pop() ?? "";
      for (const line of lines) listener.changed(JSON.parse(line).changed);
    } while (!document.hidden);
  } finally {
    clearTimeout(watchdog);
    close();
  }
}

/**
 * Ends early if the tab is shown or hidden.
 * @param {number} milliseconds
 */
function pause(milliseconds) {
  return new Promise((resolve) => {
    const signal = AbortSignal.timeout(milliseconds);
    signal.addEventListener("abort", resolve);
    document.addEventListener("visibilitychange", resolve, { signal });
  });
}

/**
 * Makes `load` safe to call for every change. It never runs twice at once, so an old answer cannot
 * replace a newer one. Calls that come while it runs become one more run.
 * @param {() => Promise<void>} load
 * @param {(error: Error) => void} failed
 */
export function oneAtATime(load, failed) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      await load().catch(failed);
    }
    running = false;
  };
}
