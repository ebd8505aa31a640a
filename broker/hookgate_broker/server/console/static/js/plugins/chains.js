/** Each hook's chain: its handlers, in the order in which they are called. */

/** @import {Handler, Status} from "../types.js" */

import { inert } from "../text/inert.js";
import { h } from "../ui/dom.js";
import { badge, panel } from "../ui/parts.js";

/** @param {Status} status */
export function chains({ hooks }) {
  const used = hooks.filter(({ handlers }) => handlers.length);
  if (!used.length) return null;
  const rows = used.map(({ name, handlers }) =>
    h(
      "div",
      "chain padded",
      h("h3", {}, inert(name, "mono")),
      h("ol", {}, handlers.map(handlerView)),
    ),
  );
  return panel(
    "Chains",
    "Handlers, in the order in which they are called",
    h("div", "divided", rows),
  );
}

/** @param {Handler} handler */
function handlerView(handler) {
  const matches = [...handler.match, ...handler.tool_kinds].join(", ");
  const order =
    handler.kind === "observe"
      ? "observer"
      : `${handler.kind || "required"} · priority ${handler.priority}`;
  return h(
    "li",
    {},
    h(
      "div",
      "row",
      h(
        "span",
        {},
        h("strong", {}, inert(handler.plugin)),
        " ",
        inert(handler.handler || "not registered yet", "muted"),
      ),
      handler.shadow && badge("quiet", "shadow"),
      handler.on_failure === "skip" &&
        handler.kind !== "observe" &&
        badge("wait", "skipped if it fails"),
    ),

    h("div", "muted small", inert(matches ? `${order} · ${matches}` : order)),
  );
}
