#!/usr/bin/env node
/** `hookgate-plugin FILE`: serves the plugin that FILE exports by default. */

import { statSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { inspect, parseArgs } from "node:util";

import type { PluginEntry } from "./plugin/api.js";
import { runPlugin } from "./plugin/connection.js";
import { messageOf } from "./protocol/errors.js";

const USAGE = `usage: hookgate-plugin [--address ADDRESS] FILE

Serves the plugin that FILE exports by default, until SIGTERM or Ctrl-C.

  --address ADDRESS  unix:PATH or HOST:PORT, or several with commas.
                     Default: $HOOKGATE_ADDRESS, or the default socket.`;

/** Exits once the message is written, whatever timers and sockets the plugin has left open. */
function exit(code: number, message = ""): Promise<never> {
  process.stderr.write(message && `${message}\n`, () => {
    process.stdout.write("", () => process.exit(code));
  });
  return new Promise(() => undefined);
}

async function readArguments() {
  try {
    const { values, positionals } = parseArgs({
      options: { address: { type: "string" }, help: { type: "boolean", short: "h" } },
      allowPositionals: true,
    });
    if (values.help) {
      console.log(USAGE);
      return await exit(0);
    }
    const [file, ...rest] = positionals;
    if (!file || rest.length) throw new Error("name one file");
    if (!statSync(file, { throwIfNoEntry: false })?.isFile()) {
      throw new Error(`there is no file ${file}`);
    }
    return { file, address: values.address };
  } catch (error) {
    return exit(2, `hookgate-plugin: ${messageOf(error)}\n\n${USAGE}`);
  }
}

/** An error's message, and where in the author's own code it came from. */
function describe(error: unknown): string {
  const own = new URL(".", import.meta.url).href;
  const frames = (error instanceof Error ? (error.stack ?? "") : "")
    .split("\n")
    .filter((line) => /^ +at .*:\d+/.test(line) && !line.includes(own))
    .filter((line) => !/node:|node_modules/.test(line));
  return [error instanceof Error ? error.message : inspect(error), ...frames].join("\n");
}

const { file, address } = await readArguments();
// Node's own report of a file that will not load shows the line at fault.
const loaded = (await import(pathToFileURL(file).href)) as { default: PluginEntry };

const stopping = new AbortController();
for (const signal of ["SIGTERM", "SIGINT"]) {
  process.on(signal, () => {
    if (stopping.signal.aborted) process.exit(1); // A second signal: its sender will not wait.
    stopping.abort();
  });
}
try {
  await runPlugin(loaded.default, { address, signal: stopping.signal });
} catch (error) {
  await exit(1, `cannot run the plugin in ${file}: ${describe(error)}`);
}
await exit(0);
