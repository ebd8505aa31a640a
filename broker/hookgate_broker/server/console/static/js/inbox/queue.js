/**
 * The list of requests. News never moves a row: a new one joins at the end, and one that has ended
 * keeps its place until the person clears it.
 */

/** @import {Approval, Approvals} from "../types.js" */

import { href } from "../route.js";
import { inert } from "../text/inert.js";
import { timeLeft } from "../ui/clock.js";
import { fill, h } from "../ui/dom.js";
import { number } from "../ui/format.js";
import { stateBadge } from "./ending.js";

/** @typedef {{link: HTMLElement, state: HTMLElement, waiting: boolean}} Row */

export class Queue {
  /** @type {Map<string, Row>} */
  rows = new Map();
  list = h("div", "divided");
  heading = h("h2", { "aria-live": "polite" });
  clear = h(
    "button",
    { class: "button plain small push", click: () => this.clearEnded() },
    "Clear ended",
  );
  more = h("p", "padded muted small");
  element = h(
    "nav",
    { class: "panel queue", "aria-label": "Requests" },
    h("div", "panel-head", this.heading, this.clear),
    h("div", "scroller", this.list, this.more),
  );
  selected = "";

  /** @param {Approvals} open */
  update({ approvals, total }) {
    const listed = new Set(approvals.map(({ id }) => id));
    for (const [id, row] of this.rows) {
      if (row.waiting && !listed.has(id)) {
        this.setWaiting(row, false);
        // In a list that is cut short, a request may only have lost its place.
        fill(row.state, total > listed.size ? "" : "Ended");
      }
    }
    for (const approval of approvals) {
      if (!this.rows.has(approval.id)) this.add(approval);
      this.show(approval);
    }
    fill(this.heading, `${number(total)} waiting`);
    fill(this.more, `${number(total - listed.size)} more will appear as these are answered.`);
    this.more.hidden = total <= listed.size;
    this.select(this.selected);
  }

  /** @param {Approval} approval */
  add(approval) {
    const state = h("span", "push muted small");
    const rules = approval.asks.map(({ plugin, rule }) => rule || plugin).join(", ");
    const link = h(
      "a",
      { class: "request", href: href(`inbox/${approval.id}`) },
      h("div", "top", h("strong", "clip", inert(approval.tool || approval.hook)), state),
      approval.summary
        ? h("code", "clip", inert(approval.summary))
        : h("span", "clip small", inert(approval.asks[0].reason)),
      h("span", "clip muted small", inert(approval.agent || approval.caller), " · ", inert(rules)),
    );
    this.rows.set(approval.id, { link, state, waiting: false });
    this.list.append(link);
  }

  /** @param {Approval} approval */
  show(approval) {
    const row = this.rows.get(approval.id);
    const open = approval.state === "open";
    if (!row || (open && row.waiting)) return;
    fill(row.state, open ? timeLeft(approval.expires_at) : stateBadge(approval));
    this.setWaiting(row, open);
  }

  /**
   * @param {Row} row
   * @param {boolean} waiting
   */
  setWaiting(row, waiting) {
    row.waiting = waiting;
    row.link.classList.toggle("ended", !waiting);
  }

  /** @param {string} id */
  select(id) {
    this.selected = id;
    for (const [each, { link }] of this.rows) link.ariaCurrent = each === id ? "true" : null;
    this.clear.hidden = [...this.rows].every(([each, row]) => row.waiting || each === id);
  }

  revealSelected() {
    this.rows.get(this.selected)?.link.scrollIntoView({ block: "nearest" });
  }

  clearEnded() {
    for (const [id, row] of this.rows) {
      if (row.waiting || id === this.selected) continue;
      row.link.remove();
      this.rows.delete(id);
    }
    this.clear.hidden = true;
  }

  /**
   * The nearest other request that waits, going down (1) or up (-1) and then round.
   * @param {1 | -1} direction
   */
  neighbour(direction) {
    const ids = [...this.rows.keys()];
    if (direction < 0) ids.reverse();
    const at = ids.indexOf(this.selected);
    const others = [...ids.slice(at + 1), ...ids.slice(0, Math.max(at, 0))];
    return others.find((id) => this.rows.get(id)?.waiting);
  }
}
