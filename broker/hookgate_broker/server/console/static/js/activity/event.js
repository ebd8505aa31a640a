/** One event: its decision, and the waterfall of the handlers that were called. */

/** @import {Route, Screen} from "../route.js" */
/** @import {Decision, Step} from "../types.js" */
/** @import {Tone} from "../ui/parts.js" */

import * as api from "../api.js";
import { oneAtATime } from "../live.js";
import { conversationHref, href } from "../route.js";
import { textBlock } from "../text/block.js";
import { inert } from "../text/inert.js";
import { time } from "../ui/clock.js";
import { fill, h, sized } from "../ui/dom.js";
import { duration } from "../ui/format.js";
import { badge, empty, facts, failure, panel, ruleTag, screenHead } from "../ui/parts.js";
import { outcomeBadge } from "./rows.js";
import { backToActivity } from "./screen.js";

/** @type {Record<string, Tone>} */
const TONES = { block: "bad", ask: "wait", rewrite: "info", answer: "info", failed: "fault" };
const NOT_TIMED = ["not_reached", "not_awaited"];

/**
 * @param {Route} route
 * @returns {Screen}
 */
export function eventScreen({ item }) {
  const content = h("div", "stack");
  let loaded = false;
  const load = oneAtATime(async () => {
    /** @type {Decision} */
    const decision = await api.get("decision", { event_id: item });
    loaded = true;
    fill(content, overview(decision), waterfall(decision), notes(decision));
  }, fail);

  /** @param {Error} error */
  function fail(error) {
    const gone = error instanceof api.ApiError && error.code === "not_found";
    const advice = ["To look in the decision log, run ", inert(`hookgate explain ${item}`, "mono")];
    const message = gone
      ? empty("search", "History has no such event", advice)
      : failure(error, load);
    fill(content, h("div", "panel", message));
  }

  load();
  return {
    element: h("div", "stack", backToActivity(), screenHead("Event"), content),
    // A new event may reach history a moment after its link was made.
    changed: (topics) => !loaded && topics.includes("activity") && load(),
  };
}

/** @param {Decision} decision */
function overview(decision) {
  const { conversation, approval_id, reason, summary } = decision;
  const title = h("h2", {}, inert(decision.tool || decision.hook));
  return h(
    "section",
    "panel padded stack",
    h("div", "row", outcomeBadge(decision), title, decision.plugin && ruleTag(decision)),
    summary && textBlock(summary),
    reason && textBlock(reason, "prose"),
    decision.failure &&
      h("p", "muted", "The broker's own log has the details: ", h("code", {}, "hookgate logs")),
    facts({
      Time: time(decision.time),
      Hook: decision.hook,
      Agent: decision.host,
      Caller: decision.caller,
      Conversation:
        conversation && h("a", { href: conversationHref(decision) }, inert(conversation)),
      Failure: decision.failure,
      "Approved by": decision.approved_by,
      Approval: approval_id && h("a", { href: href(`inbox/${approval_id}`) }, inert(approval_id)),
      Id: decision.event_id,
    }),
  );
}

/** @param {Decision} decision */
function waterfall({ trace, microseconds }) {
  const whole = Math.max(1, microseconds, ...trace.map((step) => step.start + step.microseconds));
  const steps = h(
    "ol",
    "divided waterfall",
    trace.map((step) => stepRow(step, whole)),
  );
  const none = h("p", "padded muted", "No handler matched this event.");
  return panel("Waterfall", `Decided in ${duration(microseconds)}`, trace.length ? steps : none);
}

/**
 * @param {Step} step
 * @param {number} whole The microseconds that the full width stands for.
 */
function stepRow(step, whole) {
  const tone = TONES[step.result] ?? "quiet";
  const timed = !NOT_TIMED.includes(step.result);
  const bar = sized(h("span", `bar tone-${tone}`), {
    start: step.start / whole,
    length: step.microseconds / whole,
  });
  const remarks = [
    step.rewrote && step.result !== "rewrite" && "rewrote",
    step.second_look && "second look",
    step.shadow && "shadow",
  ];
  return h(
    "li",
    "columns",
    h(
      "span",
      "handler clip",
      h("strong", {}, inert(step.plugin)),
      " ",
      inert(step.handler, "muted"),
    ),
    h(
      "span",
      "result row",
      badge(tone, (step.failure || step.result).replaceAll("_", " ")),
      remarks.some(Boolean) && h("span", "muted small", remarks.filter(Boolean).join(", ")),
    ),
    timed && h("span", "track", bar),
    timed && h("span", "right numeric muted small", duration(step.microseconds)),
    step.reason &&
      h(
        "div",
        "reason small",
        step.rule && inert(step.rule, "tag"),
        textBlock(step.reason, "prose"),
      ),
  );
}

/** @param {Decision} decision */
function notes(decision) {
  if (!decision.notes.length) return null;
  const items = decision.notes.map(({ plugin, text }) =>
    h("li", "padded", h("strong", {}, inert(plugin)), textBlock(text, "prose")),
  );
  return panel("Notes", "What plugins told the model", h("ul", "divided", items));
}
