/** A list of decisions that grows at both ends: live at the top, and on request at the bottom. */

/** @import {Approvals, Decision, Decisions} from "../types.js" */
/** @import {Child} from "../ui/dom.js" */

import * as api from "../api.js";
import { oneAtATime } from "../live.js";
import { inert } from "../text/inert.js";
import { fill, h } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { empty, failure, historyWarning, loading, notice } from "../ui/parts.js";

const PAGE = 50;
// A page that stays open all day starts afresh at this many rows.
export const MAX_ROWS = 1000;

/**
 * @typedef {object} Look
 * @property {string} className
 * @property {(decision: Decision) => HTMLElement} row
 * @property {HTMLElement} nothing Shown when no decision matches.
 * @property {Child} [heads]
 * @property {() => void} [loaded] Called when a page has been added.
 */

/** New rows would move the old ones, so they are held back while the person is busy with those. */
export class Feed {
  health = h("div");
  rows = h("div", "divided");
  message = h("div", {}, loading());
  news = h("button", {
    class: "button primary small",
    hidden: true,
    click: () => this.jumpToNews(),
  });
  older = h(
    "button",
    { class: "button", hidden: true, click: () => this.loadPage() },
    "Show older",
  );
  /** @type {Decision[]} Newest first. */
  held = [];
  /** Whether more has come than `held` can take. */
  overflowed = false;
  /** @type {"loading" | "ready" | "failed" | "refused"} */
  state = "loading";
  newest = 0;
  /** Where the next page starts. It is 0 for the first page. */
  before = 0;
  behind = false;
  /** @type {Map<HTMLElement, Decision>} The rows whose approval has not ended. */
  asking = new Map();

  /**
   * @param {URLSearchParams} filters
   * @param {Look} look
   */
  constructor(filters, look) {
    this.filters = Object.fromEntries(filters);
    this.look = look;
    this.heads = h("div", { hidden: true }, look.heads);
    const list = h("div", `panel ${look.className}`, this.heads, this.rows, this.message);
    const news = h("div", "news", this.news);
    this.element = h("div", "feed", this.health, news, list, h("p", "older", this.older));
    this.loadPage();
  }

  /**
   * @param {Record<string, string>} bounds
   * @returns {Promise<Decisions>}
   */
  search(bounds) {
    return api.get("decisions", { ...this.filters, limit: String(PAGE), ...bounds });
  }

  /** The broker ends a slow search early, so one page may take several requests. */
  async loadPage() {
    const wanted = PAGE + (this.before ? this.rows.childElementCount : 0);
    this.state = "loading";
    this.older.disabled = true;
    try {
      do {
        const page = await this.search(this.before ? { before: String(this.before) } : {});
        if (!this.before) {
          this.newest = page.newest;
          fill(this.rows);
          this.asking.clear();
        }
        this.before = page.next;
        this.rows.append(...page.decisions.map((each) => this.row(each)));
        this.showEndings();
        fill(this.health, historyWarning(page.history));
        fill(this.message, h("p", "padded muted", "Searching…"));
      } while (this.before && this.rows.childElementCount < wanted && this.element.isConnected);
      this.state = "ready";
      this.draw();
      if (this.behind) this.catchUp();
      this.look.loaded?.();
    } catch (error) {
      this.fail(/** @type {api.ApiError} */ (error));
    }
  }

  /** @param {Decision} decision */
  row(decision) {
    const row = this.look.row(decision);
    if (decision.approval_id && !decision.ending) this.asking.set(row, decision);
    return row;
  }

  showEndings = oneAtATime(
    async () => {
      if (this.asking.size === 0) return;
      /** @type {Approvals} */
      const { approvals } = await api.get("approvals", { closed: "true" });
      for (const [row, decision] of this.asking) {
        const ended = approvals.find(({ id }) => id === decision.approval_id);
        if (!ended) continue;
        // The link itself stays, with its focus.
        row.replaceChildren(...this.look.row({ ...decision, ending: ended.state }).childNodes);
        this.asking.delete(row);
      }
    },
    () => {}, // The rows stay as they are, and the next change tries again.
  );

  /** @param {api.ApiError} error */
  fail(error) {
    const refused = error.code === "invalid";
    this.state = refused ? "refused" : "failed";
    const advice = [inert(error.message), h("br"), "Change the filter, or clear it."];
    const refusal = empty("filter", "This filter is not valid", advice);
    fill(this.message, refused ? refusal : failure(error, () => this.loadPage()));
  }

  draw() {
    const none = this.rows.childElementCount === 0;
    this.heads.hidden = none;
    fill(this.message, none && this.look.nothing);
    this.older.hidden = !this.before;
    this.older.disabled = false;
    this.news.hidden = this.held.length === 0 && !this.overflowed;
    fill(this.news, this.overflowed ? "Many new events" : count(this.held.length, "new event"));
  }

  /** @param {string[]} topics */
  changed(topics) {
    if (topics.includes("activity")) this.behind = true;
    if (topics.includes("inbox")) this.showEndings();
    if (this.state === "ready") this.catchUp();
    else if (this.state === "failed") this.loadPage();
  }

  catchUp = oneAtATime(
    async () => {
      if (this.behind) await this.loadNews();
      if (this.state !== "ready") return;
      const inUse = scrollY > 0 || this.rows.matches(":hover, :focus-within");
      if (inUse) this.draw();
      else this.showNews();
    },
    (error) => {
      this.behind = true;
      fill(this.health, notice("bad", "New events cannot be loaded. ", inert(error.message)));
    },
  );

  async loadNews() {
    this.behind = false;
    const page = await this.search({ after: String(this.newest) });
    if (this.state !== "ready") {
      this.behind = true;
      return;
    }
    this.newest = page.newest;
    this.held = [...page.decisions, ...this.held].slice(0, MAX_ROWS);
    const isFull =
      this.held.length > 0 && this.held.length + this.rows.childElementCount > MAX_ROWS;
    this.overflowed ||= isFull || page.next > 0;
    fill(this.health, historyWarning(page.history));
  }

  showNews() {
    if (this.state !== "ready") return;
    const held = this.held.splice(0);
    if (this.overflowed) {
      this.overflowed = false;
      this.before = 0;
      this.loadPage();
    } else {
      this.rows.prepend(...held.map((each) => this.row(each)));
      if (held.some((each) => each.approval_id)) this.showEndings();
      this.draw();
    }
  }

  jumpToNews() {
    scrollTo(0, 0);
    this.showNews();
  }
}
