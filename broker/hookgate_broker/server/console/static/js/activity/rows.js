/** A decision as one row of a list. */

/** @import {Decision, Step} from "../types.js" */

import { stateBadge } from "../inbox/ending.js";
import { conversationHref, href } from "../route.js";
import { inert } from "../text/inert.js";
import { time } from "../ui/clock.js";
import { h } from "../ui/dom.js";
import { badge, ruleTag } from "../ui/parts.js";

/** @param {Decision} decision */
export function outcomeBadge({ outcome, failure, approved_by, ending, rewritten, trace }) {
  if (outcome === "block" && failure) return badge("fault", "Failed", "cross");
  // An ask that names its approvers has the outcome "block", although no handler blocked.
  const results = trace.filter(({ shadow }) => !shadow).map(({ result }) => result);
  const onlyAsked = results.includes("ask") && !results.includes("block");
  if (outcome === "ask" || (outcome === "block" && onlyAsked)) {
    return ending ? stateBadge({ state: ending }) : badge("wait", "Ask", "clock");
  }
  if (outcome === "block") return badge("bad", "Block", "cross");
  if (outcome === "answer") return badge("info", "Answer");
  if (approved_by) return badge("good", "Pass", "check");
  return rewritten ? badge("info", "Rewrite") : badge("quiet", "Pass");
}

/** @param {Step} step */
function wouldStop({ shadow, result }) {
  return shadow && (result === "block" || result === "ask");
}

/** @param {Decision} decision */
function what({ hook, tool, summary }) {
  const name =
    tool && hook === "before_tool_call"
      ? tool
      : `${tool} ${hook.replace("after_tool_call", "result")}`;
  return [inert(name.trim(), "tool"), inert(summary, "mono")];
}

/**
 * The words of the deciding handler, without the advice that the broker adds for the model.
 * @param {Decision} decision
 */
function ownReason({ outcome, plugin, reason, trace }) {
  if (outcome === "pass") return "";
  return trace.findLast((step) => step.plugin === plugin && step.reason)?.reason ?? reason;
}

/**
 * The rule or the person behind the outcome.
 * @param {Decision} decision
 */
function cause(decision) {
  if (decision.approved_by) return inert(`approved by ${decision.approved_by}`, "muted small");
  if (decision.plugin)
    return ruleTag({ plugin: decision.plugin, rule: decision.rule || decision.failure });
  if (decision.failure) return inert(decision.failure, "tag");
  const shadow = decision.trace.find(wouldStop);
  return shadow && inert(`shadow: ${shadow.rule || shadow.plugin}`, "tag shadow");
}

/**
 * A row of the Activity table. It opens the conversation, at this event.
 * @param {Decision} decision
 */
export function tableRow(decision) {
  const { caller, host, event_id } = decision;
  const source = cause(decision);
  // Without credentials every caller is "local", which tells the reader nothing.
  const who = caller === "local" && host ? host : [host, caller].filter(Boolean).join(" · ");
  const event = new URLSearchParams({ event: event_id });
  const target = decision.conversation
    ? `${conversationHref(decision)}&${event}`
    : href(`event/${event_id}`);
  return h(
    "a",
    { class: "columns", href: target },
    h("span", "when muted small", time(decision.time)),
    h("span", "outcome", outcomeBadge(decision)),
    h(
      "span",
      "what clip",
      what(decision),
      !decision.summary && inert(ownReason(decision), "muted"),
    ),
    source && h("span", "why clip", source),
    h("span", "who clip muted small", inert(who)),
  );
}

/**
 * A row of a conversation's timeline. It opens the event's waterfall.
 * @param {Decision} decision
 */
export function timelineRow(decision) {
  const { event_id } = decision;
  const reason = ownReason(decision);
  const source = cause(decision);
  return h(
    "a",
    { class: "columns", href: href(`event/${event_id}`), "data-event": event_id },
    h("span", "when muted small", time(decision.time)),
    h("span", "outcome", outcomeBadge(decision)),
    h("span", "what", what(decision)),
    source && h("span", "why row", source, reason && inert(reason, "muted small")),
  );
}
