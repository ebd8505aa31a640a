/** The Inbox: the queue, and one card. Only the person's own action replaces a card. */

/** @import {Route} from "../route.js" */
/** @import {Approvals, Session, Shown} from "../types.js" */

import * as api from "../api.js";
import { oneAtATime } from "../live.js";
import { href } from "../route.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { backLink, empty, failure, loading } from "../ui/parts.js";
import { Card } from "./card.js";
import { inboxHead } from "./head.js";
import { Queue } from "./queue.js";

// Below this width, the queue and the card are separate pages. css/inbox.css has it too.
const SIDE_BY_SIDE = matchMedia("(width >= 1000px)");

export class InboxScreen {
  queue = new Queue();
  detail = h("div", "detail");
  vacant = h("div", "panel");
  panes = h("div", { class: "panes", hidden: true });
  next = h("button", { class: "button", click: () => this.goOn() });
  /** @type {Card | null} */
  card = null;
  selected = "";
  failed = false;

  /**
   * @param {Route} route
   * @param {Session} session
   */
  constructor(route, session) {
    this.session = session;
    fill(this.panes, h("div", "rail", this.queue.element, keyHelp()), this.detail);
    const back = backLink("All requests", href("inbox"));
    this.element = h("div", "stack inbox", inboxHead("inbox"), back, this.vacant, this.panes);
    this.vacant.hidden = true;
    this.navigate(route);
  }

  /** @param {Route} route */
  navigate(route) {
    this.select(route.item);
    if (!route.item) this.queue.clearEnded();
    this.queue.revealSelected();
    scrollTo(0, 0);
    this.refresh();
  }

  /** @param {string} id */
  select(id) {
    this.selected = id;
    this.card = null;
    fill(this.detail, id && loading());
    this.queue.select(id);
    this.element.classList.toggle("reading", id !== "");
  }

  /** @param {string[]} topics */
  changed(topics) {
    if (topics.includes("inbox") || this.failed) this.refresh();
  }

  refresh = oneAtATime(
    () => this.load(),
    (error) => this.fail(error),
  );

  async load() {
    /** @type {Approvals} */
    const open = await api.get("approvals");
    if (!this.element.isConnected) return;
    this.failed = false;
    this.queue.update(open);
    const first = this.queue.neighbour(1);
    if (!this.selected && first && SIDE_BY_SIDE.matches) {
      history.replaceState(null, "", href(`inbox/${first}`));
      this.select(first);
    }
    fill(this.next, this.queue.neighbour(1) ? "Next request" : "Done", icon("next"));
    const idle = !this.selected && !first;
    this.showInstead(idle ? nothingWaits() : null);
    if (this.selected) await this.loadCard(open);
  }

  /** @param {Approvals} open */
  async loadCard(open) {
    const id = this.selected;
    // The list has all that can change, so a large payload is not fetched again while it waits.
    const listed = open.approvals.find((approval) => approval.id === id);
    if (this.card && listed) return this.card.update(listed);

    /** @type {Shown} */
    const shown = await api.get("approval", { id });
    if (id !== this.selected) return;
    this.queue.show(shown.approval);
    if (this.card) return this.card.update(shown.approval);
    this.card = new Card(shown, this.session, { answered: this.refresh, next: this.next });
    fill(this.detail, this.card.element);
    this.card.title.focus({ preventScroll: true });
  }

  /** @param {Error} error */
  fail(error) {
    const gone = error instanceof api.ApiError && error.code === "not_found";
    this.failed = !gone;
    if (this.card) return;
    if (gone) fill(this.detail, h("div", "panel", noSuchRequest()));
    else this.showInstead(failure(error, this.refresh));
  }

  /** @param {HTMLElement | null} message What takes the place of the queue and the card. */
  showInstead(message) {
    fill(this.vacant, message);
    this.vacant.hidden = !message;
    this.panes.hidden = Boolean(message);
  }

  goOn() {
    const id = this.queue.neighbour(1);
    location.hash = href(id ? `inbox/${id}` : "inbox");
  }

  /** @param {string} key */
  press(key) {
    if (key === "j" || key === "k") {
      const id = this.queue.neighbour(key === "j" ? 1 : -1);
      if (id) location.hash = href(`inbox/${id}`);
    } else if (key === "a") {
      this.card?.form?.focusApprove();
    } else if (key === "d") {
      this.card?.form?.comment.focus();
    } else {
      return false;
    }
    return true;
  }
}

function nothingWaits() {
  const advice = "When a rule asks for a person's approval, the request appears here at once.";
  const activity = h("a", { class: "button", href: href("activity") }, "See what agents did");
  return empty("check", "Nothing is waiting", advice, activity);
}

function noSuchRequest() {
  const advice = "It may have ended long ago, or the link may be for another broker.";
  const inbox = h("a", { class: "button", href: href("inbox") }, "See what is waiting");
  return empty("search", "There is no such request", advice, inbox);
}

function keyHelp() {
  const key = (/** @type {string} */ name) => h("kbd", {}, name);
  return h(
    "ul",
    "keys muted small",
    h("li", {}, key("J"), " ", key("K"), " next and previous"),
    h("li", {}, key("A"), " then ", key("Enter"), " approves once"),
    h("li", {}, key("D"), " then ", key("Ctrl Enter"), " denies"),
  );
}
