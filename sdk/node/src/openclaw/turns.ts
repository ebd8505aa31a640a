/** The start of a session, the start of a turn, and its end. */

import { common, pick } from "./context.js";
import { type Mapping, Refusal } from "./gate.js";
import { holdWhenDecided, notesOf, take, withNotes } from "./notes.js";

interface Finalize {
  runId?: string;
  sessionId?: string;
  cwd?: string;
  lastAssistantMessage?: string;
}

const LAST_ATTEMPT = 5;
const MAX_RUNS = 1000;

// By run, how often in a row it was told to keep working.
const blocks = new Map<string | undefined, number>();

export const sessionStart: Mapping<object> = {
  async decide(event, context, emit) {
    const decision = emit("session_start", { ...pick(event, ["resumedFrom"]), ...common(context) });
    holdWhenDecided(context, decision);
    await decision;
    return undefined;
  },
};

export const beforePromptBuild: Mapping<object> = {
  async decide(_event, context) {
    const notes = await take(context);
    return notes.length ? { appendContext: notes.join("\n\n") } : undefined;
  },
};

/** It has no `refuse`, so any failure lets the agent stop, as does a broker without this hook. */
export const beforeAgentFinalize: Mapping<Finalize> = {
  async decide({ runId, sessionId, cwd, lastAssistantMessage: text }, context, emit) {
    const run = runId ?? sessionId;
    const attempt = (blocks.get(run) ?? 0) + 1;
    blocks.delete(run);
    try {
      const message = text ? { text } : undefined;
      await emit("before_stop", { message, attempt, ...common(context, { cwd }) });
      return undefined;
    } catch (error) {
      // The broker applies these rules too, unless its config declares a hook of the same name.
      if (!(error instanceof Refusal) || error.decision?.failure) throw error;
      if (attempt >= LAST_ATTEMPT) throw error;
      if (blocks.size >= MAX_RUNS) blocks.clear();
      blocks.set(run, attempt);
      return { action: "revise", reason: withNotes(error.message, notesOf(error.decision)) };
    }
  },
};
