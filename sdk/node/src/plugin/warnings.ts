/** Likely mistakes in a plugin, and the places in its code that they point to. */

import { sep } from "node:path";
import { fileURLToPath } from "node:url";

const MAX_WARNINGS = 20; // As many as a broker keeps.
const FRAME = /^\s*at (?:.*? \()?(.+?):(\d+):\d+\)?$/m;

/** A line of source code. `file` is empty if it is not known. */
export interface Place {
  file: string;
  line: number;
}

export type AnyFunction = (...parameters: never[]) => unknown;

/** The line that called `callee`, which must be running. */
export function callerOf(callee: AnyFunction): Place {
  const trace: { stack?: unknown } = {};
  Error.captureStackTrace(trace, callee);
  const [, file = "", line = "0"] = FRAME.exec(String(trace.stack)) ?? [];
  return { file: file.startsWith("file://") ? fileURLToPath(file) : file, line: Number(line) };
}

/** As "FILE:LINE", relative to the working directory if it is inside. */
export function show({ file, line }: Place): string {
  if (!file) return "an unknown line";
  const directory = process.cwd() + sep;
  return `${file.startsWith(directory) ? file.slice(directory.length) : file}:${line}`;
}

/** What the operator is told, through the broker's log and status. */
export class Warnings {
  /** It only grows, so a stream can send just the new ones. */
  readonly texts: string[] = [];
  readonly #topics = new Set<string>();

  add(text: string): void {
    this.addOnce(text, () => text);
  }

  /** Calls `describe` only the first time for each topic, since finding a place is slow. */
  addOnce(topic: string, describe: () => string): void {
    if (this.#topics.has(topic) || this.#topics.size >= MAX_WARNINGS) return;
    this.#topics.add(topic);
    this.texts.push(describe().toWellFormed());
  }
}
