/** The types of each hook's payload, event and verdicts. */

import type { JsonObject } from "./json.js";
import type { Answer, Ask, Block, Verdict } from "./verdicts.js";

export type ToolKind = "shell" | "file_read" | "file_write" | "fetch" | "mcp" | "other";

interface Common {
  readonly conversationId?: string | null;
  /** Whatever else the host chose to say. */
  readonly context?: Readonly<JsonObject> | null;
}

interface ToolCall extends Common {
  readonly toolName: string;
  readonly toolCallId?: string | null;
}

export interface Message {
  text?: string | null;
  attachments?: unknown[] | null;
  [key: string]: unknown;
}

interface MessagePayload extends Common {
  message: Message;
  readonly channel?: string | null;
}

interface Session extends Common {
  readonly conversationId: string;
}

/** A tool call in words that are the same for every host, as it reached this handler. */
export interface Tool {
  readonly toolKind: ToolKind;
  /** A shell tool's command line. Undefined for other tools, and if it cannot be read. */
  readonly command: string | undefined;
  /** The paths that a file tool names, as they were written. */
  readonly paths: readonly string[];
  /** The directory that the call runs in, if the host said. */
  readonly cwd: string | undefined;
}

/** Only a hook's rewritable field is not `readonly`. Add your own hooks by declaration merging. */
export interface Hooks {
  before_tool_call: { payload: ToolCall & { parameters: JsonObject }; verdict: Block | Ask };
  after_tool_call: {
    payload: ToolCall & {
      readonly parameters: Readonly<JsonObject>;
      result?: unknown;
      readonly error?: string | null;
    };
    verdict: Block;
  };
  message_received: { payload: MessagePayload; verdict: Block | Answer };
  message_sending: { payload: MessagePayload; verdict: Block };
  message_sent: {
    payload: Readonly<MessagePayload> & { readonly error?: string | null };
    verdict: never;
  };
  conversation_binding_resolved: {
    payload: Session & { readonly agentId: string; readonly channelId: string };
    verdict: never;
  };
  session_start: { payload: Session; verdict: never };
  session_end: { payload: Session; verdict: never };
}

/** Any string, with the known names offered by an editor. */
export type HookName = keyof Hooks | (string & {});

export type Payload<H extends HookName> = H extends keyof Hooks ? Hooks[H]["payload"] : JsonObject;

export type HookEvent<H extends HookName> = H extends "before_tool_call" | "after_tool_call"
  ? Payload<H> & Tool
  : Payload<H>;

export type HookVerdict<H extends HookName> = H extends keyof Hooks ? Hooks[H]["verdict"] : Verdict;
