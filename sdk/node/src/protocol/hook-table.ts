// Generated from the table of hooks by `make proto`. Do not edit.

import type { Message } from "./hooks.js";
import type { JsonObject } from "./json.js";
import type { ModelRequest, ModelResponse, ToolDefinition } from "./model.js";
import type { Answer, Ask, Block } from "./verdicts.js";

/** The built-in hooks. Only a hook's rewritable field is not `readonly`. */
export interface BuiltInHooks {
  before_tool_call: {
    payload: {
      readonly conversationId?: string | null;
      readonly toolName: string;
      parameters: JsonObject;
      readonly toolCallId?: string | null;
      readonly context?: Readonly<JsonObject> | null;
    };
    verdict: Block | Ask;
  };
  after_tool_call: {
    payload: {
      readonly conversationId?: string | null;
      readonly toolName: string;
      readonly parameters: Readonly<JsonObject>;
      readonly toolCallId?: string | null;
      result?: unknown;
      readonly error?: string | null;
      readonly context?: Readonly<JsonObject> | null;
    };
    verdict: Block;
  };
  message_received: {
    payload: {
      readonly conversationId?: string | null;
      message: Message;
      readonly channel?: string | null;
      readonly context?: Readonly<JsonObject> | null;
    };
    verdict: Block | Answer;
  };
  message_sending: {
    payload: {
      readonly conversationId?: string | null;
      message: Message;
      readonly channel?: string | null;
      readonly context?: Readonly<JsonObject> | null;
    };
    verdict: Block;
  };
  before_stop: {
    payload: {
      readonly conversationId?: string | null;
      readonly message?: Message | null;
      readonly attempt: number;
      readonly context?: Readonly<JsonObject> | null;
    };
    verdict: Block;
  };
  before_model_call: {
    payload: {
      readonly conversationId?: string | null;
      readonly model: string;
      request: ModelRequest;
      readonly context?: Readonly<JsonObject> | null;
    };
    verdict: Block;
  };
  after_model_call: {
    payload: {
      readonly conversationId?: string | null;
      readonly model: string;
      response: ModelResponse;
      readonly context?: Readonly<JsonObject> | null;
    };
    verdict: Block;
  };
  tools_listed: {
    payload: {
      readonly conversationId?: string | null;
      readonly server: string;
      tools: ToolDefinition[];
      readonly context?: Readonly<JsonObject> | null;
    };
    verdict: Block;
  };
  message_sent: {
    payload: {
      readonly conversationId?: string | null;
      readonly message: Message;
      readonly channel?: string | null;
      readonly error?: string | null;
      readonly context?: Readonly<JsonObject> | null;
    };
    verdict: never;
  };
  conversation_binding_resolved: {
    payload: {
      readonly conversationId: string;
      readonly agentId: string;
      readonly channelId: string;
      readonly context?: Readonly<JsonObject> | null;
    };
    verdict: never;
  };
  session_start: {
    payload: {
      readonly conversationId: string;
      readonly context?: Readonly<JsonObject> | null;
    };
    verdict: never;
  };
  session_end: {
    payload: {
      readonly conversationId: string;
      readonly context?: Readonly<JsonObject> | null;
    };
    verdict: never;
  };
  approval_requested: {
    payload: {
      readonly conversationId?: string | null;
      readonly approvalId: string;
      readonly approvalState: string;
      readonly host: string;
      readonly agent?: string | null;
      readonly eventHook: string;
      readonly toolName?: string | null;
      readonly summary: string;
      readonly reason: string;
      readonly approvers: unknown[];
      readonly expiresAt: number;
      readonly answeredBy?: string | null;
      readonly comment?: string | null;
      readonly url?: string | null;
      readonly context?: Readonly<JsonObject> | null;
    };
    verdict: never;
  };
  approval_resolved: {
    payload: {
      readonly conversationId?: string | null;
      readonly approvalId: string;
      readonly approvalState: string;
      readonly host: string;
      readonly agent?: string | null;
      readonly eventHook: string;
      readonly toolName?: string | null;
      readonly summary: string;
      readonly reason: string;
      readonly approvers: unknown[];
      readonly expiresAt: number;
      readonly answeredBy?: string | null;
      readonly comment?: string | null;
      readonly url?: string | null;
      readonly context?: Readonly<JsonObject> | null;
    };
    verdict: never;
  };
}

export type ToolHook = "before_tool_call" | "after_tool_call";

/** The top-level fields of each hook's payload. */
// prettier-ignore
export const PAYLOAD_FIELDS = new Map([
  ["before_tool_call", ["conversationId", "toolName", "parameters", "toolCallId", "context"]],
  ["after_tool_call", ["conversationId", "toolName", "parameters", "toolCallId", "result", "error", "context"]],
  ["message_received", ["conversationId", "message", "channel", "context"]],
  ["message_sending", ["conversationId", "message", "channel", "context"]],
  ["before_stop", ["conversationId", "message", "attempt", "context"]],
  ["before_model_call", ["conversationId", "model", "request", "context"]],
  ["after_model_call", ["conversationId", "model", "response", "context"]],
  ["tools_listed", ["conversationId", "server", "tools", "context"]],
  ["message_sent", ["conversationId", "message", "channel", "error", "context"]],
  ["conversation_binding_resolved", ["conversationId", "agentId", "channelId", "context"]],
  ["session_start", ["conversationId", "context"]],
  ["session_end", ["conversationId", "context"]],
  ["approval_requested", ["conversationId", "approvalId", "approvalState", "host", "agent", "eventHook", "toolName", "summary", "reason", "approvers", "expiresAt", "answeredBy", "comment", "url", "context"]],
  ["approval_resolved", ["conversationId", "approvalId", "approvalState", "host", "agent", "eventHook", "toolName", "summary", "reason", "approvers", "expiresAt", "answeredBy", "comment", "url", "context"]],
]);

/** The hooks whose events pass when the broker fails. */
export const FAIL_OPEN_HOOKS: readonly string[] = ["before_stop"];

/** The hooks that every broker knows. */
// prettier-ignore
export const RESERVED_HOOKS: readonly string[] = ["before_tool_call", "after_tool_call", "message_received", "message_sending", "message_sent", "conversation_binding_resolved", "session_start", "session_end"];
