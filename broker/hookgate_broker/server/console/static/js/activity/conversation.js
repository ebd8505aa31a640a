/** One conversation: its labels, and its timeline. */

/** @import {Route, Screen} from "../route.js" */

import * as api from "../api.js";
import { oneAtATime } from "../live.js";

import { inert } from "../text/inert.js";
import { h, redraw } from "../ui/dom.js";
import { empty, facts, screenHead } from "../ui/parts.js";
import { Feed, MAX_ROWS } from "./feed.js";
import { timelineRow } from "./rows.js";
import { backToActivity } from "./screen.js";

/**
 * @param {Route} route Its `event` is the one to bring into view.
 * @returns {Screen}
 */
export function conversationScreen({ query }) {
  const caller = query.get("caller") ?? "";
  const conversation = query.get("conversation") ?? "";
  const labels = h("span", "row");
  const advice =
    "History keeps decisions for a limited time. The decision log may still have them.";
  const feed = new Feed(new URLSearchParams({ caller, conversation }), {
    className: "timeline",
    row: timelineRow,
    nothing: empty("search", "This conversation has no events", advice),
    loaded: showEvent,
  });

  /** The event may be on a later page. */
  function showEvent() {
    if (!query.has("event")) return;
    const rows = [...feed.rows.children];
    const row = rows.find((each) => each.getAttribute("data-event") === query.get("event"));
    if (!row && feed.before && rows.length < MAX_ROWS) feed.loadPage();
    if (!row || row.ariaCurrent) return;
    row.ariaCurrent = "true";
    row.scrollIntoView({ block: "nearest" });
  }

  const loadLabels = oneAtATime(
    async () => {
      /** @type {{labels: string[]}} */
      const found = await api.get("conversation", { caller, conversation });
      const tags = found.labels.map((label) => inert(label, "tag"));
      redraw(labels, tags.length ? tags : h("span", "muted", "None"));
    },
    (error) => redraw(labels, inert(error.message, "tone-bad toned")),
  );

  loadLabels();
  const about = facts({ Id: conversation, Caller: caller, Labels: labels });
  return {
    element: h(
      "div",
      "stack",
      backToActivity(),
      screenHead("Conversation"),
      h("div", "panel padded", about),
      feed.element,
    ),
    changed(topics) {
      feed.changed(topics);
      if (topics.includes("activity")) loadLabels();
    },
  };
}
