/** Plugins: whether each one is healthy, and an admin's actions on it. */

/** @import {Route, Screen} from "../route.js" */
/** @import {Plugin, Session, Status} from "../types.js" */
/** @import {Tone} from "../ui/parts.js" */

import * as api from "../api.js";
import { oneAtATime } from "../live.js";
import { href } from "../route.js";
import { textBlock } from "../text/block.js";
import { inert } from "../text/inert.js";
import { fill, h, redraw } from "../ui/dom.js";
import { count, duration, number } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import * as parts from "../ui/parts.js";
import { chains } from "./chains.js";

/** @type {Record<string, [Tone, string]>} */
const STATES = {
  up: ["good", "Up"],
  absent: ["bad", "Absent"],
  unresponsive: ["bad", "Not answering"],
  crash_loop: ["bad", "Crashing"],
  disabled: ["wait", "Disabled"],
};

/**
 * @param {Route} _route
 * @param {Session} session
 * @returns {Screen}
 */
export function pluginsScreen(_route, session) {
  const content = h("div", "stack");
  const result = h("div", { class: "result-bar", role: "status" });
  const refresh = oneAtATime(
    async () => redraw(content, statusView(await api.get("status"), actions)),
    (error) => redraw(content, h("div", "panel", parts.failure(error, refresh))),
  );

  /**
   * @param {Plugin} plugin
   * @param {"restart" | "enable"} action
   */
  async function act({ id }, action) {
    fill(result, parts.notice("info", "Waiting for ", inert(id), "…"));
    try {
      await api.post("plugin", { id, action });
      fill(
        result,
        parts.notice("good", inert(id), action === "enable" ? " is enabled." : " has restarted."),
      );
    } catch (error) {
      fill(result, parts.notice("bad", inert(/** @type {Error} */ (error).message)));
    }
    refresh();
  }

  /** @param {Plugin} plugin */
  function actions(plugin) {
    const action = plugin.state === "disabled" ? "enable" : "restart";
    if (session.role !== "admin") {
      const command = inert(`hookgate plugin ${action} ${plugin.id}`, "mono");
      return h("span", "muted small", `An admin can ${action} it here, or run `, command);
    }
    const attributes = {
      class: "button small",
      "data-key": `${plugin.id} act`,
      click: () => act(plugin, action),
    };
    return h("button", attributes, action === "enable" ? "Enable" : "Restart");
  }

  refresh();
  return {
    element: h("div", "stack", parts.screenHead("Plugins"), content, result),
    changed: refresh,
  };
}

/**
 * @param {Status} status
 * @param {(plugin: Plugin) => HTMLElement} actions
 */
function statusView(status, actions) {
  if (!status.plugins.length) {
    const advice = [
      "So every event passes. To add the ready-made guards, run ",
      h("code", {}, "hookgate setup"),
    ];
    return [h("div", "panel", parts.empty("plugins", "No plugins are running", advice))];
  }
  const list = h(
    "div",
    "panel divided plugins",
    parts.columnHeads("Plugin", "State", "Calls>", "Blocks>", "Failures>", "Median>", "p99>", ""),
    status.plugins.map((plugin) => pluginRow(plugin, actions(plugin))),
  );
  return [...health(status), list, chains(status)];
}

/** @param {Status} status */
function health({ ready, problems, warnings, store, plugins, version }) {
  const lines = (/** @type {string[]} */ texts) => texts.map((text) => h("p", {}, inert(text)));
  const up = plugins.filter(({ state }) => state === "up").length;
  const summary = ` ${up} of ${count(plugins.length, "plugin")} up, on hookgate ${version}.`;
  return [
    ready
      ? parts.notice("good", h("strong", {}, "The broker is ready."), summary)
      : parts.notice("bad", h("strong", {}, "The broker is not ready."), lines(problems)),
    store.state === "failing" && parts.notice("bad", "The store is failing: ", inert(store.error)),
    warnings.length > 0 && parts.notice("wait", lines(warnings)),
  ];
}

/**
 * @param {Plugin} plugin
 * @param {HTMLElement} action
 */
function pluginRow(plugin, action) {
  const [tone, title] = STATES[plugin.state] ?? ["quiet", plugin.state];
  const took = (/** @type {number} */ microseconds) =>
    plugin.calls ? duration(microseconds) : "–";
  const edited = plugin.edited_files.map((file) => `${file} has changed. Run: hookgate reload`);
  const warnings = [...plugin.warnings, ...edited];
  const summary = h(
    "summary",
    { class: "columns", "data-key": plugin.id },
    h("strong", "name clip", inert(plugin.id)),
    h(
      "span",
      "state row",
      parts.badge(tone, title),
      warnings.length > 0 && parts.badge("wait", count(warnings.length, "warning")),
    ),
    parts.figure(number(plugin.calls), "calls"),
    parts.figure(number(plugin.blocks), "blocks"),
    parts.figure(number(plugin.failures), "failures"),
    parts.figure(took(plugin.p50_microseconds), "median"),
    parts.figure(took(plugin.p99_microseconds), "p99"),
    icon("next"),
  );
  const events = {
    class: "button small",
    href: href("activity", { plugin: plugin.id }),
    "data-key": `${plugin.id} events`,
  };
  const body = h(
    "div",
    "padded stack",
    warnings.map((warning) => parts.notice("wait", inert(warning))),
    parts.facts({
      Version: plugin.version,
      Replicas: number(plugin.replicas),
      Restarts: number(plugin.restarts),
      "Last exit code": plugin.exit_code !== null && String(plugin.exit_code),
    }),
    outputView("Last output", plugin.output) || h("p", "muted", "It has no output to show."),
    outputView("Last output of the process that ended", plugin.last_output),
    h("div", "row", h("a", events, "See its events"), action),
  );
  return h("details", { "data-key": `${plugin.id} details` }, summary, body);
}

/**
 * @param {string} title
 * @param {string[]} lines
 */
function outputView(title, lines) {
  return (
    lines.length > 0 && h("div", "stack tight", h("h3", {}, title), textBlock(lines.join("\n")))
  );
}
