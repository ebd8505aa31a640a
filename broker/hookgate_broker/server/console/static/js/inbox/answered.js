/** The approvals that have ended in the last day. */

/** @import {Screen} from "../route.js" */
/** @import {Approval, Approvals} from "../types.js" */

import * as api from "../api.js";
import { oneAtATime } from "../live.js";
import { href } from "../route.js";
import { inert } from "../text/inert.js";
import { time } from "../ui/clock.js";
import { h, redraw } from "../ui/dom.js";
import { columnHeads, empty, failure } from "../ui/parts.js";
import { stateBadge } from "./ending.js";
import { inboxHead } from "./head.js";

/** @returns {Screen} */
export function answeredScreen() {
  const list = h("div", "panel divided decisions");
  const refresh = oneAtATime(load, (error) => redraw(list, failure(error, refresh)));

  let behind = false;

  async function load() {
    behind = false;
    /** @type {Approvals} */
    const { approvals } = await api.get("approvals", { closed: "true" });
    if (approvals.length) {
      redraw(list, columnHeads("Asked", "Answer", "Call", "By", "Agent"), approvals.map(row));
    } else {
      const advice = "Requests that were approved, denied or expired stay here for a day.";
      redraw(list, empty("inbox", "No answers yet", advice));
    }
  }

  refresh();
  return {
    element: h("div", "stack", inboxHead("answered"), list),
    changed(topics) {
      behind ||= topics.includes("inbox");
      if (behind && !list.querySelector("a:hover")) refresh();
    },
  };
}

/** @param {Approval} approval */
function row(approval) {
  const approvers = approval.answers.map(({ approver }) => approver).join(", ");
  return h(
    "a",
    { class: "columns", href: href(`inbox/${approval.id}`), "data-key": approval.id },
    h("span", "when muted small", time(approval.opened_at)),
    h("span", "outcome", stateBadge(approval)),
    h(
      "span",
      "what clip",
      inert(approval.tool || approval.hook, "tool"),
      inert(approval.summary, "mono"),
    ),
    h("span", "why clip", approvers && [h("span", "unit", "By "), inert(approvers)]),
    h("span", "who clip muted small", inert(approval.agent || approval.caller)),
  );
}
