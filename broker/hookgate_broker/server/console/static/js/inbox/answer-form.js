/** The buttons that answer one approval. */

/** @import {Approval} from "../types.js" */

import * as api from "../api.js";
import { inert } from "../text/inert.js";
import { fill, h } from "../ui/dom.js";
import { field, notice } from "../ui/parts.js";

// A click or a key that was meant for what stood here before must not answer.
const ARMING_MS = 500;
const MAX_COMMENT = 2000;

/** Comments that are not sent yet, by approval. They outlive a card, and a session. */
const drafts = new Map();

/** It is made for one digest, and can answer nothing else. */
export class AnswerForm {
  problem = h("div", { role: "alert" });
  accepted = h("input", { type: "checkbox", change: () => this.enable() });
  unread = h("label", "unread", this.accepted, "Approve although a part of the call is not shown");
  once = this.button("approve", "button primary", "Approve once", "A");
  grant = this.button("grant", "button", "Approve for this conversation");
  deny = this.button("deny", "button danger", "Deny", "D");
  busy = true;
  sent = false;

  /**
   * @param {Approval} shown
   * @param {HTMLElement} call The part of the card that has to be read.
   * @param {() => void} answered Called after each try, to find out how the approval now stands.
   */
  constructor(shown, call, answered) {
    this.shown = shown;
    this.call = call;
    this.answered = answered;
    /** @type {HTMLTextAreaElement} */
    this.comment = h("textarea", {
      class: "input",
      rows: 2,
      maxlength: MAX_COMMENT,
      placeholder: "If you deny, the agent reads this. Tell it what to do instead.",
      input: () => drafts.set(shown.id, this.comment.value),
      keydown: (event) => {
        if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) this.deny.click();
      },
    });
    this.comment.value = drafts.get(shown.id) ?? "";
    this.grant.hidden = !shown.grantable;
    const reach =
      "“For this conversation” also lets through every later call that only these rules ask about.";
    this.element = h(
      "div",
      "stack tight",
      field("Comment", this.comment),
      this.unread,
      h("div", "choices", this.once, this.grant, this.deny),
      shown.grantable && h("p", "muted fine", reach),
      this.problem,
    );
    call.addEventListener("unfold", () => this.enable());
    this.enable();
    setTimeout(() => this.setBusy(false), ARMING_MS);
  }

  /**
   * @param {string} choice
   * @param {string} className
   * @param {string} title
   * @param {string} [key]
   */
  button(choice, className, title, key) {
    const hint = key && h("kbd", { "aria-hidden": "true" }, key);
    const attributes = { class: className, "aria-keyshortcuts": key };
    return h("button", { ...attributes, click: () => this.send(choice) }, title, hint);
  }

  /** @param {boolean} busy */
  setBusy(busy) {
    this.busy = busy;
    this.enable();
  }

  enable() {
    const folded = this.call.querySelector(".fold") !== null;
    const held = folded && !this.accepted.checked;
    this.unread.hidden = !folded;
    this.once.disabled = this.busy || held;
    this.grant.disabled = this.busy || held;
    this.deny.disabled = this.busy;
  }

  /** One key never approves: it only brings the button, and so the end of the call, into view. */
  focusApprove() {
    const control = this.once.disabled && !this.unread.hidden ? this.accepted : this.once;
    control.focus();
  }

  /** @param {string} choice */
  async send(choice) {
    const { id, digest } = this.shown;
    // The broker's news of the answer may come before its reply.
    this.sent = true;
    this.setBusy(true);
    fill(this.problem);
    try {
      await api.post("answer", { id, digest, choice, comment: this.comment.value.trim() });
      drafts.delete(id);
    } catch (error) {
      const { message, code } = /** @type {api.ApiError} */ (error);
      const lead = code === "unreachable" ? "may not have arrived" : "was not taken";
      fill(this.problem, notice("bad", h("strong", {}, `Your answer ${lead}. `), inert(message)));
      this.sent = false;
      this.setBusy(false);
    }
    this.answered();
  }

  /** Ends the form. Returns what should stay in view: a refusal, and a comment that was not sent. */
  close() {
    this.setBusy(true);
    this.comment.readOnly = true;
    const unsent = !this.sent && this.comment.value !== "";
    return [this.problem, unsent && field("Your comment, which was not sent", this.comment)];
  }
}
