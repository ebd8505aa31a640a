#!/usr/bin/env node
/** `hookgate-plugin FILE`: serves the plugin that FILE exports by default, or one of OpenClaw's. */

import { statSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { inspect, parseArgs } from "node:util";

import type { PluginEntry } from "./plugin/api.js";
import { runPlugin } from "./plugin/connection.js";
import { messageOf } from "./protocol/errors.js";

const USAGE = `usage: hookgate-plugin [--address ADDRESS] FILE
       hookgate-plugin [--address ADDRESS] --openclaw PATH [--ignore NAMES] [--check]

Serves the plugin that FILE exports by default, until SIGTERM or Ctrl-C.

  --address ADDRESS  unix:PATH or HOST:PORT, or several with commas.
                     Default: $HOOKGATE_ADDRESS, or the default socket.
  --openclaw PATH    Serve the OpenClaw plugin in this folder.
  --ignore NAMES     OpenClaw's hooks and APIs that it may run without, with commas.
  --check            Load it and check its settings, and then exit.`;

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
      options: {
        address: { type: "string" },
        openclaw: { type: "string" },
        ignore: { type: "string", multiple: true },
        check: { type: "boolean" },
        help: { type: "boolean", short: "h" },
      },
      allowPositionals: true,
    });
    if (values.help) {
      console.log(USAGE);
      return await exit(0);
    }
    const isOpenClaw = values.openclaw !== undefined;
    const [file, ...rest] = isOpenClaw ? [values.openclaw, ...positionals] : positionals;
    if (!file || rest.length) throw new Error("name one file");
    if (!isOpenClaw && (values.ignore || values.check)) {
      throw new Error("--ignore and --check go with --openclaw");
    }
    if (!isOpenClaw && !statSync(file, { throwIfNoEntry: false })?.isFile()) {
      throw new Error(`there is no file ${file}`);
    }
    const ignored = (values.ignore ?? []).flatMap((names) => names.split(/\s*,\s*/));
    return { file, address: values.address, isOpenClaw, ignored, check: values.check };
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

/** Serves a plugin until a signal tells it to stop. */
async function serve(entry: PluginEntry, address: string | undefined): Promise<void> {
  const stopping = new AbortController();
  for (const signal of ["SIGTERM", "SIGINT"]) {
    process.on(signal, () => {
      if (stopping.signal.aborted) process.exit(1); // A second signal: its sender will not wait.
      stopping.abort();
    });
  }
  await runPlugin(entry, { address, signal: stopping.signal });
}

const { file, address, isOpenClaw, ignored, check } = await readArguments();

async function runOpenClawPlugin(): Promise<void> {
  // Imported here, since no other plugin needs its compiler.
  const { OpenClawPlugin } = await import("./openclaw-plugins/index.js");
  const plugin = new OpenClawPlugin(file, ignored);
  if (check) return plugin.check();
  await serve(plugin, address);
  await plugin.stop();
}

function fail(error: unknown): Promise<never> {
  return exit(1, `cannot run the plugin in ${file}: ${describe(error)}`);
}

if (isOpenClaw) {
  await runOpenClawPlugin().catch(fail);
} else {
  // Node's own report of a file that will not load shows the line at fault.
  const loaded = (await import(pathToFileURL(file).href)) as { default: PluginEntry };
  await serve(loaded.default, address).catch(fail);
}
await exit(0);
