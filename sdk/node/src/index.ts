/** Write hookgate plugins, and emit events from a host. */

export { definePluginEntry } from "./api.js";
export type {
  Call,
  Handler,
  HandlerOptions,
  Logger,
  Observer,
  PluginApi,
  PluginEntry,
} from "./api.js";
export { runPlugin, type RunOptions } from "./attach.js";
export { Client, type ClientOptions, type EmitOptions } from "./client.js";
export type { Credentials } from "./credentials.js";
export type { Decision, Failure, Outcome, Result, Step } from "./decision.js";
export { InvalidEvent, Refused } from "./errors.js";
export type { HookEvent, HookName, Hooks, Message, Payload, Tool, ToolKind } from "./hooks.js";
export { type JsonObject, stringify } from "./json.js";
export { answer, ask, block, cancel, type Verdict } from "./verdicts.js";
