/** The grants that are in force. As in the queue, news never moves a row. */

/** @import {Route, Screen} from "../route.js" */
/** @import {Grant, Session} from "../types.js" */

import * as api from "../api.js";
import { oneAtATime } from "../live.js";
import { conversationHref } from "../route.js";
import { inert, printable } from "../text/inert.js";
import { timeLeft } from "../ui/clock.js";
import { fill, h } from "../ui/dom.js";
import { columnHeads, empty, notice, ruleTag } from "../ui/parts.js";
import { inboxHead } from "./head.js";

const MEANING = "A grant stops one rule from asking again in one conversation.";

/**
 * @param {Route} _route
 * @param {Session} session
 * @returns {Screen}
 */
export function grantsScreen(_route, session) {
  const list = h("div", "panel divided grants");
  const problem = h("div", { role: "alert" });
  /** @type {Map<string, HTMLElement>} The cell with each grant's time and button. */
  const controls = new Map();
  const fail = (/** @type {Error} */ error) => fill(problem, notice("bad", inert(error.message)));
  const refresh = oneAtATime(load, fail);

  async function load() {
    /** @type {{grants: Grant[]}} */
    const { grants } = await api.get("grants");
    fill(problem);
    if (!controls.size) {
      const advice = `${MEANING} You give one with “Approve for this conversation”.`;
      const heads = columnHeads("Rule", "Conversation", "Given by", "");
      fill(list, grants.length ? heads : empty("key", "No grants", advice));
    }
    list.append(...grants.filter(({ id }) => !controls.has(id)).map(row));
    // A grant that is given again has its old id, so a row that has ended may come back.
    const inForce = new Map(grants.map((grant) => [grant.id, grant]));
    for (const [id, cell] of controls) {
      const grant = inForce.get(id);
      const expires = grant ? String(grant.expires_at) : "ended";
      if (cell.dataset.expires === expires) continue;
      cell.dataset.expires = expires;
      fill(cell, grant ? timeAndButton(grant) : h("span", "muted", "Ended"));
    }
  }

  /** @param {Grant} grant */
  function timeAndButton(grant) {
    const revoke = {
      class: "button small danger",
      "aria-label": printable(`Revoke ${grant.rule} in ${grant.conversation}`),
      click: () => api.post("revoke", { id: grant.id }).then(refresh, fail),
    };
    const button = session.role === "approver" && h("button", revoke, "Revoke");
    return [timeLeft(grant.expires_at), button];
  }

  /** @param {Grant} grant */
  function row(grant) {
    const cell = h("div", "controls");
    controls.set(grant.id, cell);
    const timeline = h("a", { href: conversationHref(grant) }, inert(grant.conversation));
    return h(
      "div",
      "columns",
      h("span", {}, ruleTag(grant)),
      h("span", "clip", inert(grant.caller, "muted"), " · ", timeline),
      h("span", "clip", h("span", "unit", "Given by "), inert(grant.approver)),
      cell,
    );
  }

  refresh();
  return {
    element: h("div", "stack", inboxHead("grants"), list, problem),
    changed: (topics) => topics.includes("inbox") && refresh(),
  };
}
