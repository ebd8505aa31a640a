/** Runs a plugin that was written for OpenClaw. docs/openclaw-plugins.md has the mapping. */

import { isDeepStrictEqual } from "node:util";

import type { PluginApi, PluginEntry } from "../plugin/api.js";
import { Plugin } from "../plugin/plugin.js";
import { type JsonObject, parse } from "../protocol/json.js";
import { type Registration, Registry } from "./api.js";
import { Gaps, INERT } from "./gaps.js";
import { loadEntry } from "./loader.js";
import { checkedSettings, type Manifest, readManifest } from "./manifest.js";
import { Resolutions } from "./resolutions.js";
import { COUNTERPARTS, subscribe } from "./subscribe.js";

/** These two are called when the plugin's process starts and stops. */
const LIFE_CYCLE = ["gateway_start", "gateway_stop"];

/** An OpenClaw plugin, as a hookgate plugin. */
export class OpenClawPlugin implements PluginEntry {
  readonly id: string;
  readonly name: string | undefined;
  readonly version: string | undefined;
  readonly #manifest: Manifest;
  readonly #gaps: Gaps;
  readonly #registry: Registry;
  // What `register` subscribes to can depend on these, so they come before the connection does.
  readonly #settings = parse(process.env.HOOKGATE_SETTINGS ?? "{}") as JsonObject;
  readonly #allowedHooks = process.env.HOOKGATE_HOOKS?.split(",");
  #registrations: Registration[] = [];
  #isOnlyChecked = false;

  constructor(
    path: string,
    private readonly ignored: string[],
  ) {
    delete process.env.HOOKGATE_SETTINGS; // Programs that the plugin starts must not inherit them.
    this.#manifest = readManifest(path);
    this.id = process.env.HOOKGATE_PLUGIN_ID ?? this.#manifest.id;
    this.name = this.#manifest.name;
    this.version = this.#manifest.version;
    this.#gaps = new Gaps(new Set(ignored));
    const pluginConfig = checkedSettings(this.#manifest, this.#settings);
    this.#registry = new Registry(this.#manifest, pluginConfig, this.#gaps);
  }

  async register(api: PluginApi): Promise<void> {
    await this.#gaps.duringStart(async () => {
      for (const file of this.#manifest.entries) {
        const register = await loadEntry(file, this.#gaps);
        await register(this.#registry.api(file, api.logger));
      }
      this.#registrations = this.#registry
        .close()
        .filter(({ hook }) => !this.ignored.includes(hook));
      for (const { hook } of this.#registrations) {
        if (!COUNTERPARTS.has(hook) && !LIFE_CYCLE.includes(hook)) this.#gaps.use(hook);
      }
    });
    this.#subscribe(api);
    api.onSettings((settings) => {
      if (isDeepStrictEqual(settings, this.#settings)) return;
      throw new Error("its entry's settings must also be in HOOKGATE_SETTINGS, as JSON");
    });
    if (!this.#isOnlyChecked) await this.#announce("gateway_start");
  }

  /** Throws what a start would throw, and connects to nothing. */
  async check(): Promise<void> {
    const quiet = () => undefined;
    this.#isOnlyChecked = true;
    await new Plugin(this).register({ debug: quiet, info: quiet, warn: quiet, error: quiet });
  }

  async stop(): Promise<void> {
    await this.#announce("gateway_stop");
  }

  #subscribe(api: PluginApi): void {
    const shared = { gaps: this.#gaps, logger: api.logger, resolutions: new Resolutions() };
    const hooks = new Set<string>();
    for (const registration of this.#registrations) {
      const counterparts = COUNTERPARTS.get(registration.hook) ?? [];
      const allowed = counterparts.filter(({ hook }) => this.#allows(hook));
      if (counterparts.length && !allowed.length) {
        const needed = counterparts.map(({ hook }) => hook).join(" or ");
        throw new Error(`hooks: its ${registration.hook} handler needs ${needed} in this list`);
      }
      for (const counterpart of allowed) {
        subscribe(api, registration, counterpart, shared);
        hooks.add(counterpart.hook);
      }
    }
    if (!hooks.size) throw new Error("it has no handler on a hook that hookgate has");
    if (hooks.has("before_tool_call") && this.#allows("approval_resolved")) {
      shared.resolutions.subscribe(api);
    }
  }

  #allows(hook: string): boolean {
    return this.#allowedHooks?.includes(hook) ?? true;
  }

  async #announce(name: string): Promise<void> {
    const gaps = this.#gaps;
    for (const { hook, handler } of this.#registrations) {
      if (hook !== name) continue;
      const event = gaps.lacking("event", {}, { port: 0 });
      const context = gaps.lacking("ctx", { config: this.#registry.config }, { getCron: INERT });
      await gaps.during(() => handler(event, context));
    }
  }
}
