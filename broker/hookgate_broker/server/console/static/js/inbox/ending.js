/** How an approval has ended, in words. */

/** @import {Approval} from "../types.js" */
/** @import {Tone} from "../ui/parts.js" */

import { textBlock } from "../text/block.js";
import { inert } from "../text/inert.js";
import { time } from "../ui/clock.js";
import { h } from "../ui/dom.js";
import { badge, notice } from "../ui/parts.js";

/** @type {Record<string, [Tone, string, string]>} */
const STATES = {
  open: ["wait", "Waiting", "It still needs another approver."],
  approved: ["good", "Approved", "It runs once, when the agent repeats the call."],
  redeemed: ["good", "Approved", "The agent has used this approval."],
  denied: ["bad", "Denied", "The call does not run."],
  expired: ["quiet", "Expired", "The call did not run. If the agent tries again, it asks again."],
  replaced: ["quiet", "Replaced", "The guards now ask something else, so a new request is open."],
};

/** @type {Record<string, string>} */
const CHOICES = {
  approve: "approved once",
  grant: "approved for the conversation",
  deny: "denied",
};

/**
 * @param {{state: string}} approval
 * @returns {[Tone, string, string]}
 */
function describe({ state }) {
  return STATES[state] ?? ["quiet", "Ended", "It can no longer be answered."];
}

/** @param {{state: string}} approval */
export function stateBadge(approval) {
  const [tone, title] = describe(approval);
  return badge(tone, title);
}

/**
 * The state, and each answer so far.
 * @param {Approval} approval
 */
export function endingNotice(approval) {
  const [tone, title, meaning] = describe(approval);
  const answers = approval.answers.map(({ approver, choice, comment, at }) =>
    h(
      "div",
      "small",
      h("span", "muted", inert(approver), ` ${CHOICES[choice]} at `, time(at)),
      comment && h("blockquote", {}, textBlock(comment, "prose")),
    ),
  );
  return notice(tone, h("strong", {}, `${title}. `), meaning, answers);
}
