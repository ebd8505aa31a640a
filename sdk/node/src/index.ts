/** Write hookgate plugins, and emit events from a host. */

export { definePluginEntry } from "./plugin/api.js";
export type {
  Call,
  Handler,
  HandlerOptions,
  Logger,
  Observer,
  PluginApi,
  PluginEntry,
} from "./plugin/api.js";
export { runPlugin, type RunOptions } from "./plugin/connection.js";
export { Client, type ClientOptions, type EmitOptions } from "./client/client.js";
export type { Credentials } from "./protocol/credentials.js";
export type {
  ApprovalState,
  Decision,
  Failure,
  Note,
  Outcome,
  Question,
  Result,
  Step,
} from "./protocol/decision.js";
export { HandlerError, InvalidEvent, Refused, StoreError } from "./protocol/errors.js";
export type {
  EventBase,
  HookEvent,
  HookName,
  Hooks,
  Message,
  Payload,
  Tool,
  ToolKind,
} from "./protocol/hooks.js";
export { type JsonObject, stringify } from "./protocol/json.js";
export type { CountOptions, Memory, Scope, ScopeOptions, State } from "./protocol/memory.js";
export type {
  ModelMessage,
  ModelRequest,
  ModelResponse,
  ToolCall,
  ToolDefinition,
  ToolResult,
} from "./protocol/model.js";
export {
  answer,
  ask,
  type AskOptions,
  block,
  cancel,
  type Verdict,
  type VerdictOptions,
} from "./protocol/verdicts.js";
