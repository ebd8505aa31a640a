/** Rules: which of them stop the most, and what people then answer. */

/** @import {Route, Screen} from "../route.js" */
/** @import {Report, Rule} from "../types.js" */

import * as api from "../api.js";
import { oneAtATime } from "../live.js";
import { href } from "../route.js";
import { textBlock } from "../text/block.js";
import { inert } from "../text/inert.js";
import { fill, h, redraw } from "../ui/dom.js";
import { number, percent } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import * as parts from "../ui/parts.js";
import { sparkline, stopsChart, sum } from "./chart.js";

const PERIODS = { "24 hours": "24h", "7 days": "7d", "30 days": "30d" };
const REFRESH_MS = 5000;

/**
 * @param {Route} route
 * @returns {Screen}
 */
export function rulesScreen({ query }) {
  const since = query.get("since") || "7d";
  const content = h("div", "stack");
  let behind = false;
  let loadedAt = 0;
  const refresh = oneAtATime(
    async () => {
      behind = false;
      loadedAt = Date.now();
      redraw(content, reportView(await api.get("rules", { since }), since));
    },
    (error) => {
      behind = true;
      redraw(content, h("div", "panel", parts.failure(error, refresh)));
    },
  );

  refresh();
  const links = Object.entries(PERIODS).map(([title, period]) => [
    title,
    href("rules", { since: period }),
  ]);
  const periods = parts.tabs("Period", Object.fromEntries(links), href("rules", { since }));
  return {
    element: h("div", "stack", parts.screenHead("Rules", periods), content),
    changed(topics) {
      behind ||= topics.length > 0;
      // New counts may change the order of the rows.
      const inUse = content.querySelector(".rules:hover") !== null;
      if (behind && !inUse && Date.now() - loadedAt > REFRESH_MS) refresh();
    },
  };
}

/**
 * @param {Report} report
 * @param {string} since
 */
function reportView(report, since) {
  const stopping = report.rules.filter((rule) => rule.blocks + rule.asks + rule.failures > 0);
  const shadows = report.rules.filter((rule) => rule.shadow_blocks + rule.shadow_asks > 0);
  const advice = "When a rule blocks a call or asks about one, you see here how often it does so.";
  const top = [parts.historyWarning(report.history), totals(report)];
  if (!stopping.length && !shadows.length) {
    return [
      ...top,
      h("div", "panel", parts.empty("rules", "Nothing was stopped in this time", advice)),
    ];
  }
  const list = h(
    "div",
    "divided rules",
    parts.columnHeads("Rule", "Over time", "Blocks>", "Asks>", "Approved>", ""),
    stopping.map((rule) => ruleRow(rule, since)),
  );
  const shadowList = h(
    "div",
    "divided rules",
    parts.columnHeads("Rule", "Over time", "Would block>", "Would ask>", "", ""),
    shadows.map((rule) => shadowRow(rule, since)),
  );
  return [
    ...top,
    stopping.length > 0 && parts.panel("Stops over time", "Blocks and asks", stopsChart(report)),
    stopping.length > 0 && parts.panel("By rule", "The noisiest first", list),
    shadows.length > 0 && parts.panel("In shadow mode", "Recorded, but not enforced", shadowList),
  ];
}

/** @param {Report} report */
function totals({ decisions, stopped, rules }) {
  const approved = sum(rules.map((rule) => rule.approved));
  const ended = sum(rules.map(endedAsks));
  const shadowed = sum(rules.map((rule) => rule.shadow_blocks + rule.shadow_asks));
  const tiles = [
    ["Decisions", number(decisions), "on every hook"],
    ["Stopped", number(stopped), `${percent(stopped, decisions)} of decisions`],
    [
      "Asks approved",
      ended ? percent(approved, ended) : "–",
      `${number(approved)} of ${number(ended)}`,
    ],
    ["Shadow stops", number(shadowed), "not enforced"],
  ];
  const views = tiles.map(([title, value, remark]) =>
    h(
      "div",
      "panel padded",
      h("dt", {}, title),
      h("dd", "numeric", value),
      h("dd", "muted small", remark),
    ),
  );
  return h("dl", "totals", views);
}

/** @param {Rule} rule */
function endedAsks({ approved, denied, expired }) {
  return approved + denied + expired;
}

/** @param {Rule} rule */
function ruleName({ plugin, rule, failures }) {
  const unnamed = failures ? "plugin failed" : "no rule name";
  return h(
    "span",
    "name clip",
    h("strong", {}, inert(rule || plugin)),
    " ",
    inert(rule ? plugin : unnamed, "muted small"),
  );
}

/**
 * @param {Rule} rule
 * @param {string} since
 */
function ruleRow(rule, since) {
  const key = `${rule.plugin} ${rule.rule}`;
  const ended = endedAsks(rule);
  const summary = h(
    "summary",
    { class: "columns", "data-key": key },
    ruleName(rule),
    sparkline(rule.stops_over_time),
    parts.figure(number(rule.blocks + rule.failures), "blocks"),
    parts.figure(number(rule.asks), "asks"),
    ended ? parts.figure(percent(rule.approved, ended), "approved") : h("span", "figure"),
    icon("next"),
  );
  const answers = {
    Approved: number(rule.approved),
    Denied: number(rule.denied),
    Expired: number(rule.expired),
  };
  const events = href("activity", { plugin: rule.plugin, rule: rule.rule, since });
  const body = h(
    "div",
    "padded stack",
    ended > 0 && parts.facts(answers),
    rule.exception_help &&
      h(
        "div",
        "stack tight",
        h("h3", {}, "To make an exception"),
        inert(rule.exception_help, "muted"),
        rule.exception && textBlock(rule.exception),
      ),
    h(
      "div",
      "row",
      h(
        "a",
        { class: "button small", href: events, "data-key": `${key} events` },
        "See these events",
      ),
      rule.exception && copyButton(rule.exception, key),
    ),
  );
  return h("details", { "data-key": `${key} details` }, summary, body);
}

/**
 * @param {string} text
 * @param {string} key
 */
function copyButton(text, key) {
  const button = h(
    "button",
    { class: "button small", "data-key": `${key} copy` },
    "Copy the lines",
  );
  button.addEventListener("click", () =>
    navigator.clipboard.writeText(text).then(
      () => fill(button, "Copied"),
      () => fill(button, "Not allowed: select the lines instead"),
    ),
  );
  return button;
}

/**
 * @param {Rule} rule
 * @param {string} since
 */
function shadowRow(rule, since) {
  const events = href("activity", { plugin: rule.plugin, rule: rule.rule, shadow: "true", since });
  return h(
    "a",
    { class: "columns", href: events, "data-key": events },
    ruleName(rule),
    sparkline(rule.shadow_over_time),
    parts.figure(number(rule.shadow_blocks), "would block"),
    parts.figure(number(rule.shadow_asks), "would ask"),
    h("span", "figure"),
    icon("next"),
  );
}
