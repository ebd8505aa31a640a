/** What a plugin's author writes against. */

import type { Decision } from "../protocol/decision.js";
import type { HookEvent, HookName, HookVerdict, Payload, ToolKind } from "../protocol/hooks.js";
import type { JsonObject } from "../protocol/json.js";
import type { Memory } from "../protocol/memory.js";
import type { Answer } from "../protocol/verdicts.js";

export interface PluginEntry {
  /** With a config, it names an entry there. */
  id: string;
  name?: string;
  version?: string;
  description?: string;
  /** Subscribes every handler. It is called once, before the plugin connects. */
  register(api: PluginApi): void | Promise<void>;
}

export function definePluginEntry(entry: PluginEntry): PluginEntry {
  return entry;
}

export interface HandlerOptions {
  /** Higher runs first; the default is 0. */
  priority?: number;
  /** The time that each call needs. */
  timeoutMs?: number;
  /** Globs over the hook's match field, such as the tool's name. */
  match?: string | readonly string[];
  toolKinds?: ToolKind | readonly ToolKind[];
  /** Whether this one handler is only recorded, and never counts. */
  shadow?: boolean;
  /** The handler's name in traces. The default is the function's. */
  name?: string;
  /** Whether each call is to carry the labels. By default, only if the handler reads them. */
  labels?: boolean;
}

/** A handler's last argument. It has notes, labels, counters and state on custom hooks too. */
export interface Call extends Memory {
  readonly eventId: string;
  readonly hook: string;
  /** The same as `event.caller`, for a custom hook whose payload has a field of that name. */
  readonly caller: string;
  /** Leaves words for the model. They stop nothing, and go with any verdict. */
  readonly note: (text: string) => void;
  /** The payload as a plain object, for a field that has the name of one of the event's own. */
  readonly payload: JsonObject;
  /** The W3C trace context to continue. */
  readonly traceparent: string | undefined;
  /** Aborted when nobody waits for the verdict any longer. */
  readonly signal: AbortSignal;
}

// eslint-disable-next-line @typescript-eslint/no-invalid-void-type -- a handler need not return
type Returned<V> = V | null | undefined | void;

export type Handler<H extends HookName, V = HookVerdict<H>> = (
  event: HookEvent<H>,
  call: Call,
) => Returned<V> | Promise<Returned<V>>;

export type Observer<H extends HookName> = (
  event: HookEvent<H>,
  decision: Decision<Payload<H>>,
  call: Call,
) => unknown;

/** Lines go to the broker's log, with `fields` as JSON after the message. */
export type Logger = Record<
  "debug" | "info" | "warn" | "error",
  (message: string, fields?: object) => void
>;

export interface PluginApi {
  readonly id: string;
  readonly logger: Logger;
  /** The operator's table for this plugin. Read it in a handler, or use `onSettings`. */
  readonly settings: JsonObject;
  /** May rewrite the event in place, and give any verdict that the hook allows. */
  on: <H extends HookName>(hook: H, handler: Handler<H>, options?: HandlerOptions) => void;
  /** The same as `on`. */
  registerHook: PluginApi["on"];
  /** May block or ask. It always sees the final payload, and so may be called twice. */
  guard: <H extends HookName>(
    hook: H,
    handler: Handler<H, Exclude<HookVerdict<H>, Answer>>,
    options?: HandlerOptions,
  ) => void;
  /** Is told the final event and its decision afterwards. */
  observe: <H extends HookName>(hook: H, handler: Observer<H>, options?: HandlerOptions) => void;
  onConversationBindingResolved: (
    handler: Handler<"conversation_binding_resolved">,
    options?: HandlerOptions,
  ) => void;
  /** Called before the first event, and when the settings change. If it throws, the plugin exits. */
  onSettings: (listener: (settings: JsonObject) => void) => void;
}
