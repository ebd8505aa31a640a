/** Subscribes an OpenClaw plugin's handlers to the hooks that correspond to theirs. */

import { createHash } from "node:crypto";

import type { Call, HandlerOptions, PluginApi } from "../plugin/api.js";
import { stringify } from "../protocol/json.js";
import { block, type Verdict } from "../protocol/verdicts.js";
import type { Registration } from "./api.js";
import * as messages from "./message-hooks.js";
import { Recent } from "./recent.js";
import * as runs from "./run-hooks.js";
import * as tools from "./tool-hooks.js";
import { type Counterpart, type Shared, Turn } from "./turn.js";

export const COUNTERPARTS = new Map<string, Counterpart[]>([
  ["before_tool_call", [tools.beforeToolCall]],
  ["after_tool_call", [tools.afterToolCall]],
  ["tool_result_persist", [tools.toolResultPersist]],
  ["message_sending", [messages.messageSending]],
  ["reply_payload_sending", [messages.replyPayloadSending]],
  ["message_sent", [messages.messageSent]],
  ["message_received", [messages.messageReceived]],
  ["before_dispatch", [messages.beforeDispatch]],
  ["before_agent_reply", [messages.beforeAgentReply]],
  ["before_agent_run", [runs.runOnPrompt, runs.runOnRequest]],
  ["before_prompt_build", [runs.promptContext]],
  ["agent_turn_prepare", [runs.promptContext]],
  ["before_agent_start", [runs.promptContext]],
  ["before_agent_finalize", [runs.beforeAgentFinalize]],
  ["agent_end", [runs.agentEnd]],
  ["llm_input", [runs.llmInput]],
  ["llm_output", [runs.llmOutput]],
  ["session_start", [runs.sessionStart]],
  ["session_end", [runs.sessionEnd]],
]);

const MAX_INT32 = 2 ** 31 - 1;

type Judge = (event: unknown, call: Call) => Promise<Verdict | undefined>;

export function subscribe(
  api: PluginApi,
  registration: Registration,
  counterpart: Counterpart,
  shared: Shared,
): void {
  const hook: string = counterpart.hook;
  const options = optionsOf(registration);
  const judge: Judge = (event, call) =>
    counterpart.run(event as never, new Turn(registration, shared, call));
  if (counterpart.role === "observer") {
    api.observe(
      hook,
      (event, decision, call) =>
        counterpart.run(event as never, new Turn(registration, shared, call, decision)),
      options,
    );
  } else if (counterpart.role === "editor") {
    api.on(hook, judge, options);
  } else {
    const gate = new Gate(judge);
    api.on(hook, gate.firstLook, options);
    api.guard(hook, gate.finalLook, { ...options, name: `${registration.hook} (final)` });
  }
}

/** OpenClaw takes any number for these, and hookgate takes 32-bit integers. */
function optionsOf({ hook, priority = 0, timeoutMs = 0 }: Registration): HandlerOptions {
  return {
    name: hook,
    labels: false,
    priority: Math.round(Math.max(-MAX_INT32, Math.min(priority, MAX_INT32))),
    timeoutMs: timeoutMs > 0 ? Math.min(timeoutMs, MAX_INT32) : undefined,
  };
}

/** The digests of a payload as a handler got it, and as it left it. */
interface Look {
  before: string;
  after: string;
}

/**
 * A handler that may both rewrite and stop an event. To rewrite, it must be an `on` handler, which
 * has one turn. So a guard calls it again if a later handler has changed the payload.
 */
class Gate {
  readonly #looks = new Recent<Look>();

  constructor(private readonly judge: Judge) {}

  readonly firstLook: Judge = async (event, call) => {
    const before = digest(call);
    const look = { before, after: before };
    this.#looks.set(call.eventId, look);
    const verdict = await this.judge(event, call);
    look.after = digest(call);
    return verdict;
  };

  readonly finalLook = async (event: unknown, call: Call) => {
    const look = this.#looks.get(call.eventId);
    const final = digest(call);
    if (final === look?.after) return undefined;
    const original = structuredClone(call.payload);
    const verdict = await this.judge(event, call);
    const wantsChange = digest(call) !== final;
    if (wantsChange) Object.assign(call.payload, original); // A guard may not rewrite.
    if (verdict && "answer" in verdict) return block((verdict.answer as { text: string }).text);
    if (verdict && "block" in verdict) return verdict;
    // One that rewrote at its turn may do so every time, as one that adds a footer does.
    if (wantsChange && look && look.before === look.after) {
      return block("a later plugin added something that this plugin would have rewritten");
    }
    return verdict;
  };
}

function digest({ payload }: Call): string {
  return createHash("sha256").update(stringify(payload)).digest("base64");
}
