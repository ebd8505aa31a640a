/** `api.logger`, and the SDK's own lines. */

import { inspect } from "node:util";

import type { Logger } from "./api.js";
import * as json from "../protocol/json.js";
import { text, v1 } from "../protocol/wire.js";

/** The broker puts such a plugin's output in its own log, with a time. */
export const supervised = "HOOKGATE_PLUGIN_ID" in process.env;

/** Writes one line to stderr, whatever characters the message holds. */
export function print(level: "INFO" | "WARNING" | "ERROR", message: string): void {
  const line = message.replace(
    /\p{Cc}/gu,
    (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}`,
  );
  process.stderr.write(supervised ? `${line}\n` : `${new Date().toISOString()} ${level} ${line}\n`);
}

/** `forward` sends a line to a broker, and says whether it could. */
export function createLogger(
  forward: (line: { level: v1.Level; message: string }) => boolean,
): Logger {
  const at =
    (level: "DEBUG" | "INFO" | "WARNING" | "ERROR") => (given: unknown, fields?: object) => {
      const said = typeof given === "string" ? given : inspect(given);
      const message = text(fields === undefined ? said : `${said} ${describe(fields)}`);
      const sent = forward({ level: v1.Level[`LEVEL_${level}`], message });
      if (level !== "DEBUG" && !(sent && supervised)) print(level, message);
    };
  return { debug: at("DEBUG"), info: at("INFO"), warn: at("WARNING"), error: at("ERROR") };
}

/** A log line must never fail the handler that writes it. */
function describe(fields: object): string {
  try {
    if (fields instanceof Error) return inspect(fields);
    const entries = Object.entries(fields).map(([key, value]: [string, unknown]) => [
      key,
      value instanceof Error ? String(value) : value,
    ]);
    return json.stringify(entries.length ? Object.fromEntries(entries) : fields);
  } catch {
    return inspect(fields, { breakLength: Infinity });
  }
}
