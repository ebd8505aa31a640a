/**
 * A model's request and response, which have one shape on every host. A host may add keys of its
 * own, which a handler should leave as they are.
 */

import type { JsonObject } from "./json.js";

/** A tool as it is offered to a model. `inputSchema` is the JSON Schema of its parameters. */
export interface ToolDefinition {
  name: string;
  description?: string | null;
  inputSchema?: JsonObject | null;
  [key: string]: unknown;
}

/** A model's request to run a tool. The keys are those of `before_tool_call`. */
export interface ToolCall {
  toolName: string;
  parameters: JsonObject;
  toolCallId?: string | null;
  [key: string]: unknown;
}

/** What a tool gave back: text, or any other JSON value. */
export interface ToolResult {
  result?: unknown;
  toolName?: string | null;
  toolCallId?: string | null;
  [key: string]: unknown;
}

/** One message of a conversation. */
export interface ModelMessage {
  /** "system", "user", "assistant" or "tool". */
  role: string;
  text?: string | null;
  toolCalls?: ToolCall[];
  toolResults?: ToolResult[];
  /** All else, such as images and reasoning, in the host's own format. */
  parts?: unknown[];
  [key: string]: unknown;
}

/** What a model is about to read: the whole conversation, its instructions and its tools. */
export interface ModelRequest {
  messages: ModelMessage[];
  system?: string | null;
  tools?: ToolDefinition[] | null;
  [key: string]: unknown;
}

/** What a model wrote. */
export interface ModelResponse {
  text?: string | null;
  toolCalls: ToolCall[];
  [key: string]: unknown;
}
