/** The frame of a signed-in page. It shows the URL's screen, and passes on changes and keys. */

/** @import {Route, Screen} from "./route.js" */
/** @import {Session} from "./types.js" */
/** @import {IconName} from "./ui/icons.js" */

import { conversationScreen } from "./activity/conversation.js";
import { eventScreen } from "./activity/event.js";
import { activityScreen } from "./activity/screen.js";
import * as api from "./api.js";
import { answeredScreen } from "./inbox/answered.js";
import { grantsScreen } from "./inbox/grants.js";
import { InboxScreen } from "./inbox/screen.js";
import { follow, oneAtATime } from "./live.js";
import { pluginsScreen } from "./plugins/screen.js";
import { currentRoute, href } from "./route.js";
import { rulesScreen } from "./rules/screen.js";
import { inert } from "./text/inert.js";
import { tickClocks } from "./ui/clock.js";
import { fill, h } from "./ui/dom.js";
import { icon } from "./ui/icons.js";
import { brand, empty, notice } from "./ui/parts.js";

/** @type {Map<IconName, string>} */
const SECTIONS = new Map([
  ["inbox", "Inbox"],
  ["activity", "Activity"],
  ["rules", "Rules"],
  ["plugins", "Plugins"],
]);

/** @type {Record<string, [IconName, (route: Route, session: Session) => Screen]>} */
const SCREENS = {
  inbox: ["inbox", (route, session) => new InboxScreen(route, session)],
  answered: ["inbox", answeredScreen],
  grants: ["inbox", grantsScreen],
  activity: ["activity", activityScreen],
  conversation: ["activity", conversationScreen],
  event: ["activity", eventScreen],
  rules: ["rules", rulesScreen],
  plugins: ["plugins", pluginsScreen],
};

/** The frame, with the one screen that is open. */
class Shell {
  main = h("main", { tabindex: -1 });
  nav = h("nav", { "aria-label": "Sections" });
  waiting = h("span", "waiting-count");
  connection = h("span", "dot tone-quiet", "Connecting");
  offline = h("div", { class: "offline", role: "alert" });
  screenName = "";
  title = "";
  /** @type {Screen} */
  screen = { element: this.main };

  /**
   * @param {Session} session
   * @param {() => void} signOut
   */
  constructor(session, signOut) {
    this.session = session;
    for (const [name, title] of SECTIONS) {
      const count = name === "inbox" && this.waiting;
      this.nav.append(h("a", { href: href(name) }, icon(name), title, count));
    }
    const leave = { class: "button plain", "aria-label": "Sign out", title: "Sign out" };
    const account = h(
      "div",
      "account",
      h("div", {}, h("strong", "clip", inert(session.name)), this.connection),
      h("button", { ...leave, click: signOut }, icon("leave")),
    );
    const side = h("header", "side", brand(), this.nav, account);
    this.element = h("div", "shell", side, this.main, this.offline);
  }

  showRoute() {
    const route = currentRoute();
    if (route.screen === this.screenName && this.screen.navigate) {
      this.screen.navigate(route);
      return;
    }
    const known = Object.hasOwn(SCREENS, route.screen);
    const [section, open] = known ? SCREENS[route.screen] : SCREENS.inbox;
    this.screenName = route.screen;
    this.screen = known ? open(route, this.session) : unknownScreen();
    this.title = SECTIONS.get(section) ?? "";
    for (const link of this.nav.querySelectorAll("a")) {
      link.ariaCurrent = link.hash === href(section) ? "page" : null;
    }
    fill(this.main, this.screen.element);
    this.main.focus({ preventScroll: true });
    scrollTo(0, 0);
    this.showTitle();
  }

  showTitle() {
    const count = this.waiting.textContent;
    document.title = `${count ? `(${count}) ` : ""}${this.title} · hookgate`;
  }

  countWaiting = oneAtATime(
    async () => {
      const { total } = await api.get("approvals", { limit: "1" });
      fill(this.waiting, total > 0 && String(total));
      this.showTitle();
    },
    () => fill(this.waiting),
  );

  /** @param {string[]} topics */
  changed(topics) {
    this.connection.className = "dot tone-good";
    fill(this.connection, "Live");
    fill(this.offline);
    if (topics.includes("inbox")) this.countWaiting();
    this.screen.changed?.(topics);
  }

  lost() {
    if (this.offline.hasChildNodes()) return;
    this.connection.className = "dot tone-bad";
    fill(this.connection, "Offline");
    const cause = h("strong", {}, "The broker does not answer. ");
    const advice = "This page may be out of date, and will reconnect by itself. To check, run ";
    fill(this.offline, notice("bad", cause, advice, h("code", {}, "hookgate status")));
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const target = /** @type {HTMLElement} */ (event.target);
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (target.matches("textarea, select, input:not([type=checkbox])")) {
      if (event.key === "Escape" && !event.isComposing) target.blur();
    } else if (this.screen.press?.(event.key)) {
      event.preventDefault();
    }
  }
}

/** @returns {Screen} */
function unknownScreen() {
  const home = h("a", { class: "button", href: href("inbox") }, "Go to the Inbox");
  return { element: empty("search", "There is no such page", "The link may be cut short.", home) };
}

/**
 * @param {Session} session
 * @param {() => void} signOut
 * @param {AbortSignal} signal Ends all that the shell has started.
 */
export function openShell(session, signOut, signal) {
  const shell = new Shell(session, signOut);
  fill(document.body, shell.element);
  shell.showRoute();
  addEventListener("hashchange", () => shell.showRoute(), { signal });
  addEventListener("keydown", (event) => shell.press(event), { signal });
  tickClocks(signal);
  follow(shell, signal);
}
