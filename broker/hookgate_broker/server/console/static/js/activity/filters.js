/** The filters of Activity. The URL holds their values, so that a search can be sent as a link. */

import * as api from "../api.js";
import { href } from "../route.js";
import { inert, printable } from "../text/inert.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { field } from "../ui/parts.js";

const TYPING_MS = 300;
const OUTCOMES = { "": "Any outcome", block: "Block", ask: "Ask", pass: "Pass", answer: "Answer" };
const PERIODS = { "": "Any time", "1h": "Last hour", "24h": "Last 24 hours", "7d": "Last 7 days" };
const NAMED = {
  hook: "Hook",
  caller: "Caller",
  host: "Agent",
  tool: "Tool",
  plugin: "Plugin",
  rule: "Rule",
};
const ALWAYS_SHOWN = ["text", "outcome", "since"];

export class Filters {
  query = new URLSearchParams();
  typing = 0;
  text = h("input", {
    class: "input",
    type: "search",
    placeholder: "Search commands, paths and reasons",
    "aria-label": "Search",
    input: () => {
      clearTimeout(this.typing);
      this.typing = setTimeout(
        () => this.text.isConnected && this.set("text", this.text.value),
        TYPING_MS,
      );
    },
  });
  outcome = this.menu("outcome", "Outcome");
  since = this.menu("since", "Time");
  /** @type {HTMLInputElement} */
  until = h("input", {
    class: "input",
    type: "datetime-local",
    change: () => this.set("until", this.until.value && new Date(this.until.value).toISOString()),
  });
  named = new Map(Object.keys(NAMED).map((name) => [name, this.menu(name)]));
  /** @type {Record<string, string[]>} The values in recent decisions, such as `tools`. */
  choices = {};
  chips = h("div", "row");

  constructor() {
    const fields = Object.entries(NAMED).map(([name, title]) =>
      field(title, this.named.get(name) ?? h("span")),
    );
    const more = h(
      "div",
      { class: "more-filters", hidden: true },
      fields,
      field("Until", this.until),
    );
    const toggle = h(
      "button",
      { class: "button", "aria-expanded": "false" },
      icon("filter"),
      "Filters",
    );
    toggle.addEventListener("click", () => {
      more.hidden = !more.hidden;
      toggle.ariaExpanded = String(!more.hidden);
    });
    const search = h("div", "search", icon("search"), this.text);
    const main = h("div", "main-filters", search, this.outcome, this.since, toggle);
    this.element = h("div", { class: "stack tight", role: "search" }, main, more, this.chips);
    this.loadChoices();
  }

  /** If they cannot be loaded, the list below fails too, and says why. */
  async loadChoices() {
    this.choices = await api.get("choices").catch(() => ({}));
    this.drawMenus();
  }

  /**
   * @param {string} name
   * @param {string} [label]
   */
  menu(name, label) {
    const select = h("select", { class: "input", "aria-label": label });
    select.addEventListener("change", () => this.set(name, select.value));
    return select;
  }

  /**
   * @param {string} name
   * @param {string} value
   */
  set(name, value) {
    location.hash = href("activity", { ...Object.fromEntries(this.query), [name]: value });
  }

  /** @param {URLSearchParams} query */
  show(query) {
    this.query = query;
    if (document.activeElement !== this.text) this.text.value = query.get("text") ?? "";
    if (document.activeElement !== this.until) this.until.value = localTime(query.get("until"));
    this.drawMenus();
    const others = [...query].filter(([name]) => !ALWAYS_SHOWN.includes(name));
    const clear = h("a", { class: "small", href: href("activity") }, "Clear filters");
    fill(
      this.chips,
      others.map(([name, value]) => this.chip(name, value)),
      clear,
    );
    this.chips.hidden = query.size === 0;
  }

  drawMenus() {
    offer(this.outcome, Object.entries(OUTCOMES), this.query.get("outcome"));
    offer(this.since, Object.entries(PERIODS), this.query.get("since"));
    for (const [name, select] of this.named) {
      const values = (this.choices[`${name}s`] ?? []).map((value) => [value, value]);
      offer(select, [["", "Any"], ...values], this.query.get(name));
    }
  }

  /**
   * @param {string} name
   * @param {string} value
   */
  chip(name, value) {
    const attributes = {
      class: "button small chip",
      "aria-label": printable(`Remove the filter ${name}: ${value}`),
      click: () => this.set(name, ""),
    };
    return h("button", attributes, h("span", "clip", inert(`${name}: ${value}`)), icon("cross"));
  }
}

/**
 * A value from the URL is offered too, if it is not among the options.
 * @param {HTMLSelectElement} select
 * @param {string[][]} options Each value, with its title.
 * @param {string | null} chosen
 */
function offer(select, options, chosen) {
  if (chosen && !options.some(([value]) => value === chosen)) options.push([chosen, chosen]);
  fill(
    select,
    options.map(([value, title]) => new Option(printable(title), value)),
  );
  select.value = chosen ?? "";
}

/**
 * A time as the browser's date field takes it. Any other form, such as "12h", leaves it empty.
 * @param {string | null} written
 */
function localTime(written) {
  const time = new Date(written?.endsWith("Z") ? written : NaN);
  if (Number.isNaN(time.getTime())) return "";
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}
