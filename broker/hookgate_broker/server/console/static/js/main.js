/** Starts the console: the sign-in page, or the screens. */

import * as api from "./api.js";
import { oneAtATime } from "./live.js";
import { currentRoute, href } from "./route.js";
import { borrow } from "./session.js";
import { openShell } from "./shell.js";
import { signInPage } from "./sign-in.js";
import { fill } from "./ui/dom.js";

let page = new AbortController();

/** @param {string} [problem] Why the person has to sign in. */
function showSignIn(problem) {
  page.abort();
  document.title = "Sign in · hookgate";
  fill(document.body, signInPage(start, problem));
}

const start = oneAtATime(
  async () => {
    await useTokenInUrl();
    const session = await api.currentSession();
    if (!session) return showSignIn();
    page.abort();
    page = new AbortController();
    openShell(session, signOut, page.signal);
  },
  (error) => showSignIn(error.message),
);

/** The link of `hookgate demo --console` carries a token. It leaves the address bar at once. */
async function useTokenInUrl() {
  const { screen, query } = currentRoute();
  const token = query.get("token");
  if (!token) return;
  history.replaceState(null, "", href(screen));
  await api.signIn({ token });
}

/** Loading the page again forgets all that was shown or typed. */
async function signOut() {
  page.abort();
  await api.signOut();
  location.reload();
}

api.events.addEventListener("signed-out", (event) => {
  showSignIn(/** @type {CustomEvent} */ (event).detail);
});
addEventListener("hashchange", () => currentRoute().query.has("token") && start());
if (!currentRoute().query.has("token")) borrow(start);
start();
