/** Activity: every decision, the latest first. */

/** @import {Route, Screen} from "../route.js" */

import { href } from "../route.js";
import { fill, h } from "../ui/dom.js";
import { backLink, columnHeads, empty, screenHead } from "../ui/parts.js";
import { Feed } from "./feed.js";
import { Filters } from "./filters.js";
import { tableRow } from "./rows.js";

let latestSearch = href("activity");

/** A link back to the list, with the filters that it last had. */
export function backToActivity() {
  return backLink("Activity", latestSearch);
}

/**
 * @param {Route} route
 * @returns {Screen}
 */
export function activityScreen(route) {
  const filters = new Filters();
  const results = h("div");
  let feed = search(route);

  /** @param {Route} route */
  function search({ query }) {
    const found = new Feed(query, {
      className: "decisions",
      heads: columnHeads("Time", "Outcome", "Call", "Rule", "Agent"),
      row: tableRow,
      nothing: query.size ? nothingMatches() : nothingYet(),
    });
    latestSearch = location.hash;
    filters.show(query);
    fill(results, found.element);
    return found;
  }

  return {
    element: h("div", "stack", screenHead("Activity"), filters.element, results),
    changed: (topics) => feed.changed(topics),
    navigate(route) {
      feed = search(route);
    },
    press(key) {
      if (key === "/") filters.text.focus();
      return key === "/";
    },
  };
}

function nothingMatches() {
  return empty("search", "Nothing matches", "Choose a longer time, or remove a filter.");
}

function nothingYet() {
  const command = h("code", {}, "hookgate setup");
  const advice = ["Each call of a guarded agent appears here. To guard your agents, run ", command];
  return empty("activity", "No activity yet", advice);
}
