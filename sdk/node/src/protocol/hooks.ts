/** The types of each hook's payload, event and verdicts. */

import type { BuiltInHooks, ToolHook } from "./hook-table.js";
import type { JsonObject } from "./json.js";
import type { Memory } from "./memory.js";
import type { Verdict } from "./verdicts.js";

export type ToolKind = "shell" | "file_read" | "file_write" | "fetch" | "mcp" | "other";

export interface Message {
  text?: string | null;
  attachments?: unknown[] | null;
  [key: string]: unknown;
}

/** A tool call in words that are the same for every host, as it reached this handler. */
export interface Tool {
  readonly toolKind: ToolKind;
  /** A shell tool's command line. Undefined for other tools, and if it cannot be read. */
  readonly command: string | undefined;
  /** The paths that a file tool names, as they were written. */
  readonly paths: readonly string[];
  /** The addresses that a fetch tool names, as they were written. */
  readonly urls: readonly string[];
  /** Whether the tool has run and failed. */
  readonly failed: boolean;
  /** The directory that the call runs in, if the host said. */
  readonly cwd: string | undefined;
  /** The root of the session's project, if the host said. It stays when `cwd` moves. */
  readonly project: string | undefined;
}

/** What every event has beside its payload's fields. */
export interface EventBase {
  /** The name of the credential that the host used, or "local". No payload can set it. */
  readonly caller: string;
}

/** What an event on a built-in hook also has. On a custom hook, these names are the payload's. */
interface Extras extends Memory {
  /** Leaves words for the model. They stop nothing, and go with any verdict. */
  readonly note: (text: string) => void;
}

/** Every hook's payload and verdicts. Add your own hooks by declaration merging. */
// eslint-disable-next-line @typescript-eslint/no-empty-object-type
export interface Hooks extends BuiltInHooks {}

/** Any string, with the known names offered by an editor. */
export type HookName = keyof Hooks | (string & {});

export type Payload<H extends HookName> = H extends keyof Hooks ? Hooks[H]["payload"] : JsonObject;

export type HookEvent<H extends HookName> = EventBase &
  (H extends keyof BuiltInHooks ? Extras : unknown) &
  (H extends ToolHook ? Payload<H> & Tool : Payload<H>);

export type HookVerdict<H extends HookName> = H extends keyof Hooks ? Hooks[H]["verdict"] : Verdict;
