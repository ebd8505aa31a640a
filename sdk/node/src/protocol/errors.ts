/** The errors that the SDK throws. */

/** The caller's own mistake: an unknown hook, or a payload that the hook cannot take. */
export class InvalidEvent extends Error {
  override name = "InvalidEvent";
}

/** The broker will not have this plugin. */
export class Refused extends Error {
  override name = "Refused";
}

/** A handler throws it to fail with a message and no stack, as when a service is down. */
export class HandlerError extends Error {
  override name = "HandlerError";
}

/** A handler could not use labels, counters or state. It has failed, even if it catches this. */
export class StoreError extends Error {
  override name = "StoreError";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
