/** The title and the tabs that the Inbox's three screens share. */

import { href } from "../route.js";
import { screenHead, tabs } from "../ui/parts.js";

/** @param {"inbox" | "answered" | "grants"} current */
export function inboxHead(current) {
  const links = { Waiting: href("inbox"), Answered: href("answered"), Grants: href("grants") };
  return screenHead("Inbox", tabs("Inbox", links, href(current)));
}
