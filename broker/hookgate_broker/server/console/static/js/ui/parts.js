/** The small parts that several screens share. */

/** @import {History} from "../types.js" */
/** @import {Child} from "./dom.js" */
/** @import {IconName} from "./icons.js" */

import { inert } from "../text/inert.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { icon } from "./icons.js";

/** @typedef {"good" | "bad" | "wait" | "info" | "fault" | "quiet"} Tone */

export function brand() {
  return h("div", "brand", h("img", { src: "icon.svg", alt: "", width: 26 }), "hookgate");
}

/**
 * @param {string} title
 * @param {Child[]} controls
 */
export function screenHead(title, ...controls) {
  return h("div", "screen-head", h("h1", {}, title), h("div", "row push", controls));
}

/**
 * @param {string} title
 * @param {string} remark
 * @param {(Child | Child[])[]} content
 */
export function panel(title, remark, ...content) {
  const head = h("div", "panel-head", h("h2", {}, title), h("span", "muted small", remark));
  return h("section", { class: "panel", "aria-label": title }, head, ...content);
}

/**
 * @param {string} label
 * @param {Record<string, string>} links The address for each title.
 * @param {string} current An address.
 */
export function tabs(label, links, current) {
  const anchors = Object.entries(links).map(([title, href]) =>
    h("a", { href, "aria-current": href === current && "page" }, title),
  );
  return h("nav", { class: "tabs", "aria-label": label }, anchors);
}

/**
 * @param {string} title
 * @param {string} href
 */
export function backLink(title, href) {
  return h("a", { class: "back", href }, icon("back"), title);
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export function field(label, control) {
  return h("label", "field", label, control);
}

/**
 * @param {Tone} tone
 * @param {string} text
 * @param {IconName} [symbol]
 */
export function badge(tone, text, symbol) {
  return h("span", `badge tone-${tone}`, symbol && icon(symbol), text);
}

/** @param {{plugin: string, rule: string}} of */
export function ruleTag({ plugin, rule }) {
  return inert(rule ? `${plugin} / ${rule}` : plugin, "tag");
}

/**
 * @param {Tone} tone
 * @param {(Child | Child[])[]} content
 */
export function notice(tone, ...content) {
  const symbol = icon(tone === "good" ? "check" : "warning");
  return h("div", `notice tone-${tone}`, symbol, h("div", {}, ...content));
}

/**
 * Names with their values. An empty value is left out.
 * @param {Record<string, Child>} values
 */
export function facts(values) {
  const known = Object.entries(values).filter(([, value]) => value);
  const pairs = known.map(([name, value]) => {
    const shown = typeof value === "string" ? inert(value) : value;
    return h("div", {}, h("dt", {}, name), h("dd", {}, shown));
  });
  return h("dl", "facts", pairs);
}

/**
 * The heads of a list's columns. A title that ends with ">" is set to the right.
 * @param {string[]} titles
 */
export function columnHeads(...titles) {
  const cells = titles.map((title) => {
    return h("span", title.endsWith(">") ? "right" : "", title.replace(">", ""));
  });
  return h("div", { class: "columns heads", "aria-hidden": "true" }, cells);
}

/**
 * A number in a column.
 * @param {string} value
 * @param {string} unit Shown where the column's head is not.
 */
export function figure(value, unit) {
  const className = `figure numeric right ${value === "0" ? "muted" : ""}`;
  return h(
    "span",
    className,
    value,
    h("span", "unit", ` ${value === "1" ? unit.replace(/s$/, "") : unit}`),
  );
}

/**
 * Takes the place of content, and says what to do.
 * @param {IconName} symbol
 * @param {string} title
 * @param {Child | Child[]} advice
 * @param {Child} [action]
 */
export function empty(symbol, title, advice, action) {
  return h("div", "empty", icon(symbol), h("h2", {}, title), h("p", {}, advice), action);
}

/**
 * @param {Error} error
 * @param {() => void} retry
 */
export function failure(error, retry) {
  const again = h("button", { class: "button", click: retry, "data-key": "retry" }, "Try again");
  return empty("warning", "This could not be loaded", inert(error.message), again);
}

/** @param {History} history */
export function historyWarning({ error, dropped }) {
  if (!error && !dropped) return null;
  return notice(
    "wait",
    dropped > 0 && `History lacks ${count(dropped, "decision")}. `,
    error && ["History cannot be written now: ", inert(error), ". "],
    "The decision log is written separately. To read it, run ",
    h("code", {}, "hookgate tail"),
  );
}

/** It fades in after a moment, so that a quick load does not flicker. */
export function loading() {
  return h("p", "loading padded muted", "Loading…");
}
