/** Notes wait here for the model's next input in their session: a tool's result, or a prompt. */

import type { Decision } from "../protocol/decision.js";
import { conversationId } from "./context.js";
import type { Context } from "./host.js";

const MAX_SESSIONS = 1000;
const MAX_DECISIONS = 64; // For one session.

// It is global because OpenClaw loads the bridge once for the gateway and again for the agent.
type Waiting = Map<string, Promise<string[]>[]>;
const shared = globalThis as Record<symbol, Waiting | undefined>;
const waiting = (shared[Symbol.for("hookgate.notes")] ??= new Map() as Waiting);

export function notesOf(decision: Decision | undefined): string[] {
  return (decision?.notes ?? []).map(
    ({ plugin, text }) => `Note from hookgate (${plugin}): ${text}`,
  );
}

export function withNotes(text: string, notes: string[]): string {
  return [text, ...notes].join("\n\n");
}

export function hold(context: Context, decision: Decision): void {
  if (decision.notes.length) holdWhenDecided(context, Promise.resolve(decision));
}

/** For an event that OpenClaw does not wait for. Whoever takes the notes waits for it. */
export function holdWhenDecided(context: Context, decision: Promise<Decision>): void {
  const session = conversationId(context);
  if (session === undefined) return; // The notes could reach somebody else's model.
  const notes = decision.then(notesOf, () => []);
  waiting.set(session, [...(waiting.get(session) ?? []), notes].slice(-MAX_DECISIONS));
  const [oldest] = waiting.keys();
  if (waiting.size > MAX_SESSIONS && oldest !== undefined) waiting.delete(oldest);
}

/** Each note comes once, although OpenClaw reports a call that Tool Search deferred twice. */
export async function take(context: Context): Promise<string[]> {
  const session = conversationId(context);
  if (session === undefined) return [];
  const held = waiting.get(session) ?? [];
  waiting.delete(session);
  return [...new Set((await Promise.all(held)).flat())];
}
