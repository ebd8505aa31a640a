/** One OpenClaw handler's turn at one hookgate event. */

import type { Call, Logger } from "../plugin/api.js";
import type { Decision } from "../protocol/decision.js";
import type { HookEvent } from "../protocol/hooks.js";
import type { BuiltInHooks } from "../protocol/hook-table.js";
import type { JsonObject } from "../protocol/json.js";
import type { Verdict } from "../protocol/verdicts.js";
import type { Registration } from "./api.js";
import { type Gaps, INERT } from "./gaps.js";
import type { Resolutions } from "./resolutions.js";

/** How one of OpenClaw's hooks is served from one of hookgate's. */
export interface Counterpart {
  hook: keyof BuiltInHooks;
  /** A `gate` can stop the event, so it also sees what a later handler has changed. */
  role: "gate" | "editor" | "observer";
  run(event: never, turn: Turn): Promise<Verdict | undefined>;
}

export function counterpart<H extends keyof BuiltInHooks>(
  hook: H,
  role: Counterpart["role"],
  run: (event: HookEvent<H>, turn: Turn) => Promise<Verdict | undefined>,
): Counterpart {
  return { hook, role, run };
}

/** What all of a plugin's handlers share. */
export interface Shared {
  gaps: Gaps;
  logger: Logger;
  resolutions: Resolutions;
}

const DEFAULT_AGENT = "main";
const LIVE_OBJECTS = { getSessionExtension: INERT, toolAuthority: INERT };

/** Calls the handler with OpenClaw's arguments, and reads its result. */
export class Turn {
  /** The host's context, under OpenClaw's names. */
  readonly context: JsonObject;

  constructor(
    readonly registration: Registration,
    readonly shared: Shared,
    readonly call: Call,
    /** Only an observer has the decision. */
    readonly decision?: Decision,
  ) {
    const { conversationId, channel, context } = call.payload;
    const given = (context ?? {}) as JsonObject;
    this.context = withoutNulls({
      agentId: DEFAULT_AGENT,
      sessionKey: conversationId,
      sessionId: conversationId,
      conversationId,
      channelId: channel ?? given.host,
      workspaceDir: given.projectDir ?? given.cwd,
      ...withoutNulls(given),
    });
  }

  /**
   * The handler gets copies, since an edit in place does nothing in OpenClaw either.
   *
   * `lacks` has the fields that OpenClaw always gives and a host may not, each with what it reads
   * as if the operator ignores it.
   */
  async invoke(fields: JsonObject, lacks = {}, more: JsonObject = {}): Promise<JsonObject> {
    const event = this.shared.gaps.lacking("event", structuredClone(withoutNulls(fields)), lacks);
    return this.invokeOn(event, more);
  }

  async invokeOn(event: object, more: JsonObject): Promise<JsonObject> {
    const { gaps } = this.shared;
    const copy = structuredClone({ ...this.context, ...withoutNulls(more) });
    const context = gaps.lacking("ctx", { ...copy, abortSignal: this.call.signal }, LIVE_OBJECTS);
    const { handler, hook } = this.registration;
    const result = await gaps.during(() => handler(event, context));
    // Only on this hook does OpenClaw take a result that is no object for an objection.
    if (typeof result === "object" && result !== null) return result as JsonObject;
    return result === undefined || hook !== "before_agent_run" ? {} : { outcome: "invalid" };
  }

  /** Only `true` stops an event in OpenClaw. Any other value that looks like it gets a warning. */
  isSet(result: JsonObject, flag: string): boolean {
    if (result[flag] && result[flag] !== true) {
      this.shared.logger.warn(`${this.registration.hook}: ${flag} counts only if it is true`);
    }
    return result[flag] === true;
  }
}

/** OpenClaw leaves out a field that has no value. */
function withoutNulls(fields: JsonObject): JsonObject {
  const given = Object.entries(fields).filter(([, value]) => value !== undefined && value !== null);
  return Object.fromEntries(given);
}

/** Those of the values that are text, with a blank line between them. */
export function joined(...values: unknown[]): string {
  return values.filter((value) => typeof value === "string" && value.trim()).join("\n\n");
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
