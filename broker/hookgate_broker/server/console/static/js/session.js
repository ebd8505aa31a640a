/**
 * Keeps this tab's login. A cookie would also go to every other program that listens on localhost,
 * and a browser writes a page's storage to disk, where an agent can read it. So the token that can
 * answer is only in memory, and open tabs hand it to new ones. The saved token can only read.
 */

/** @typedef {{session: string, read_only: string}} Login */

const SAVED = "hookgate-session";

// Only pages with the same scheme, host and port are on this channel.
const tabs = new BroadcastChannel("hookgate-login");
/** @type {Login | null} */
let login = null;

tabs.addEventListener("message", ({ data }) => {
  if (data.wanted && login) tabs.postMessage({ login });
});

/** The best token that this tab has, or null. */
export function token() {
  return login?.session ?? sessionStorage.getItem(SAVED);
}

/** @param {Login} given */
export function keep(given) {
  login = given;
  sessionStorage.setItem(SAVED, given.read_only);
}

export function forget() {
  login = null;
  sessionStorage.removeItem(SAVED);
}

/**
 * Asks the other tabs for a login. A tab that has been loaded again takes only the one that it had.
 * @param {() => void} borrowed Called if one comes.
 */
export function borrow(borrowed) {
  const saved = sessionStorage.getItem(SAVED);

  /** @param {MessageEvent} event */
  function take({ data }) {
    if (!data.login || (saved && data.login.read_only !== saved)) return;
    tabs.removeEventListener("message", take);
    if (login) return;
    keep(data.login);
    borrowed();
  }

  tabs.addEventListener("message", take);
  tabs.postMessage({ wanted: true });
}
