/** The `api` that an OpenClaw plugin's `register` gets. */

import { homedir } from "node:os";
import { resolve } from "node:path";

import type { Logger } from "../plugin/api.js";
import type { JsonObject } from "../protocol/json.js";
import { type Gaps, INERT } from "./gaps.js";
import type { Manifest } from "./manifest.js";

export interface Options {
  priority?: number;
  timeoutMs?: number;
  matcher?: string[];
  eligibleTriggers?: string[];
}

/** One call of `api.on`. */
export interface Registration extends Options {
  hook: string;
  handler: (event: object, context: object) => unknown;
}

const OPTIONS = ["priority", "timeoutMs", "matcher", "eligibleTriggers", "registrationId"];

/** Collects what a plugin registers. */
export class Registry {
  readonly #registrations: Registration[] = [];
  #isClosed = false;

  constructor(
    private readonly manifest: Manifest,
    private readonly pluginConfig: JsonObject,
    private readonly gaps: Gaps,
  ) {}

  /** OpenClaw's whole config, of which only the plugin's own entry exists here. */
  get config(): object {
    const entries = { [this.manifest.id]: { enabled: true, config: this.pluginConfig } };
    const plugins = this.gaps.closed("api.config.plugins", { entries });
    return this.gaps.closed("api.config", { plugins });
  }

  api(source: string, logger: Logger): object {
    const { id, name = id, version, description, rootDir } = this.manifest;
    const api = {
      id,
      name,
      version,
      description,
      source,
      rootDir,
      registrationMode: "full",
      config: this.config,
      pluginConfig: this.pluginConfig,
      logger,
      resolvePath: (path: string) => resolve(rootDir, path.trim().replace(/^~(?=\/|$)/, homedir)),
      on: this.#on.bind(this),
    };
    return this.gaps.closed("api", api, INERT);
  }

  /** Ends the registration, and returns the handlers in the order that OpenClaw calls them. */
  close(): Registration[] {
    this.#isClosed = true;
    return this.#registrations.toSorted((a, b) => (b.priority ?? 0) - (a.priority ?? 0));
  }

  #on(hook: string, handler: Registration["handler"], given?: Options | null): void {
    if (this.#isClosed) throw new Error(`register() has returned: it is too late for ${hook}`);
    if (typeof handler !== "function") throw new TypeError(`${hook} needs a handler`);
    const options = given ?? {};
    for (const [key, value] of Object.entries(options)) {
      if (value && !OPTIONS.includes(key)) this.gaps.use(`options.${key}`);
    }
    // The commonest gap in a handler is reported now, and not at the first event.
    if (/\bapi\??\.runtime\b/.test(String(handler))) this.gaps.use("api.runtime");
    this.#registrations.push({ ...options, hook, handler, matcher: toolNames(options.matcher) });
  }
}

/** A matcher that could never match is refused, as in OpenClaw. */
function toolNames(matcher: unknown): string[] | undefined {
  if (matcher === undefined) return undefined;
  const isName = (name: unknown) => typeof name === "string" && !["", "*"].includes(name.trim());
  if (!Array.isArray(matcher) || !matcher.length || !matcher.every(isName)) {
    throw new TypeError('a matcher is a list of exact tool names, such as ["exec"]');
  }
  return (matcher as string[]).map((name) => name.trim().toLowerCase());
}
