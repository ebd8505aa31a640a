/** Tells a plugin how its `requireApproval` ended, through its `onResolution`. */

import type { PluginApi } from "../plugin/api.js";
import { Recent } from "./recent.js";

export type Listener = (answer: string) => unknown;

const ANSWERS = new Map([
  ["approved", "allow-once"],
  ["denied", "deny"],
  ["expired", "timeout"],
]);

/** Listeners wait under their event's id until it is decided, and then under its approval's id. */
export class Resolutions {
  readonly #byEvent = new Recent<Listener[]>();
  readonly #byApproval = new Recent<Listener[]>();

  add(eventId: string, listener: Listener): void {
    this.#byEvent.set(eventId, [...(this.#byEvent.get(eventId) ?? []), listener]);
  }

  subscribe(api: PluginApi): void {
    const options = { name: "onResolution", labels: false };
    api.observe(
      "before_tool_call",
      async (_event, { outcome, approvalId, approvalState }, { eventId }) => {
        const listeners = take(this.#byEvent, eventId);
        if (!listeners.length) return;
        if (approvalId && approvalState === "open") this.#byApproval.set(approvalId, listeners);
        else if (!approvalId && outcome === "block") await tell(listeners, "cancelled");
      },
      options,
    );
    api.observe(
      "approval_resolved",
      ({ approvalId, approvalState }) =>
        tell(take(this.#byApproval, approvalId), ANSWERS.get(approvalState) ?? "cancelled"),
      options,
    );
  }
}

function take(waiting: Recent<Listener[]>, id: string): Listener[] {
  const listeners = waiting.get(id) ?? [];
  waiting.delete(id);
  return listeners;
}

async function tell(listeners: Listener[], answer: string): Promise<void> {
  for (const listener of listeners) await listener(answer);
}
