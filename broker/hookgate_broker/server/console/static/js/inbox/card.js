/** One approval in full: what is asked, the call, the answer, and what led up to it. */

/** @import {Approval, Ask, Session, Shown} from "../types.js" */

import { timelineRow } from "../activity/rows.js";
import { confirmIdentity } from "../api.js";
import { conversationHref, href } from "../route.js";
import { textBlock } from "../text/block.js";
import { inert } from "../text/inert.js";
import { time, timeLeft } from "../ui/clock.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { facts, notice, panel, ruleTag } from "../ui/parts.js";
import { AnswerForm } from "./answer-form.js";
import { callView, folderOf, rewriteView, wholePayload } from "./call.js";
import { endingNotice, stateBadge } from "./ending.js";

/** The call is drawn once. Later news changes only the state and the place of the answer. */
export class Card {
  state = h("div", "state");
  progress = h("div", { role: "status" });
  controls = h("div", "stack tight");
  /** @type {AnswerForm | null} */
  form = null;

  /**
   * @param {Shown} shown
   * @param {Session} session
   * @param {{answered: () => void, next: HTMLElement}} inbox `next` is offered after the answer.
   */
  constructor(shown, session, inbox) {
    const { approval, payload } = shown;
    this.approval = approval;
    this.session = session;
    this.next = inbox.next;
    this.title = h("h2", { tabindex: -1 }, inert(approval.tool || approval.hook));

    const call = callSection(shown);
    const isMine = approval.can_answer && payload && this.needsMyAnswer();
    if (isMine && session.read_only) {
      const signIn = h(
        "button",
        { class: "button primary", click: confirmIdentity },
        "Sign in to answer",
      );
      const why =
        "The right to answer is never saved in the browser, where an agent could find it.";
      fill(this.controls, h("p", {}, signIn), h("p", "muted fine", why));
    } else if (isMine) {
      this.form = new AnswerForm(approval, call, inbox.answered);
      fill(this.controls, this.form.element);
    } else if (approval.state === "open") {
      fill(this.controls, h("p", "muted", whyNotAnswer(session)));
    }
    const article = h(
      "article",
      { class: "panel card", "aria-label": "Request", "data-approval": approval.id },
      h("header", "padded stack tight", h("div", "title", this.title, this.state), origin(shown)),
      h(
        "div",
        "padded stack",
        h("ul", "stack tight", approval.asks.map(askView)),
        call,
        shown.original_payload && rewriteSection(shown),
        payload && wholePayload(payload, approval.id),
      ),
      h("footer", "padded", this.progress, this.controls),
    );
    this.element = h("div", "stack", article, ledUpTo(shown));
    this.draw();
  }

  needsMyAnswer() {
    const { state, answers } = this.approval;
    return state === "open" && !answers.some(({ approver }) => approver === this.session.name);
  }

  /** @param {Approval} approval The same one, as it now stands. */
  update(approval) {
    const { state, answers } = this.approval;
    if (approval.state === state && approval.answers.length === answers.length) return;
    this.approval = approval;
    this.draw();
  }

  draw() {
    const { approval } = this;
    const open = approval.state === "open";
    const clock = h("span", "countdown", icon("clock"), timeLeft(approval.expires_at));
    fill(this.state, open ? clock : stateBadge(approval));
    fill(this.progress, (!open || approval.answers.length > 0) && endingNotice(approval));
    if (this.needsMyAnswer() || this.controls.contains(this.next)) return;

    const { form } = this;
    const typing = document.activeElement === form?.comment;
    const hadFocus = form?.sent || this.controls.contains(document.activeElement);
    fill(this.controls, form?.close(), h("p", {}, this.next));
    // Keys that were meant for the comment must not become shortcuts.
    if (typing && form.comment.isConnected) form.comment.focus({ preventScroll: true });
    else if (hadFocus) this.next.focus({ preventScroll: true });
    this.form = null;
  }
}

/** @param {Session} session */
function whyNotAnswer({ role }) {
  if (role === "admin") return "You are signed in as an admin. Only an approver can answer.";
  return "This request names other approvers, so you cannot answer it.";
}

/** @param {Shown} shown */
function origin({ approval, payload }) {
  const timeline = h("a", { href: conversationHref(approval) }, inert(approval.conversation));
  return facts({
    Agent: approval.agent,
    Caller: approval.caller,
    Folder: folderOf(payload),

    Asked: h("a", { href: href(`event/${approval.event_id}`) }, time(approval.opened_at)),
    Conversation: approval.conversation && timeline,
  });
}

/** @param {Ask} ask */
function askView(ask) {
  const needs = ask.approvers.length > 0 && inert(`Needs ${ask.approvers.join(" or ")}`, "small");
  const reason = textBlock(ask.reason || "It gave no reason.", "prose");
  return h("li", "ask", reason, h("div", "row", ruleTag(ask), needs));
}

/** @param {Shown} shown */
function callSection({ approval, payload }) {
  const section = h("section", { class: "stack tight", "aria-label": "The call" });
  if (!payload) {
    const remark = "This is a summary. The whole call is deleted when a request ends.";
    fill(section, approval.summary && textBlock(approval.summary), h("p", "muted small", remark));
    return section;
  }
  section.append(callView(payload));
  const marks = [...section.querySelectorAll(".mark")];
  if (marks.some((mark) => mark.textContent !== "CR")) {
    const warning = "This call has invisible characters or long padding. They are marked below.";
    section.prepend(notice("bad", warning));
  }
  return section;
}

/** @param {Shown} shown */
function rewriteSection({ original_payload, payload }) {
  return h(
    "section",
    { class: "stack tight", "aria-label": "The rewrite" },
    h("h3", {}, "What a plugin changed ", h("span", "muted", "(the call above has these changes)")),
    rewriteView(original_payload, payload),
  );
}

/** @param {Shown} shown */
function ledUpTo({ led_up_to }) {
  if (!led_up_to.length) return null;
  const rows = h("div", "divided timeline", led_up_to.map(timelineRow));
  return panel("What led up to it", "The latest first", rows);
}
