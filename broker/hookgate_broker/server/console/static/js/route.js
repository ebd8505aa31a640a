/** The part of the URL after `#`: /SCREEN/ITEM?QUERY. It holds all that a link needs. */

/** @typedef {{screen: string, item: string, query: URLSearchParams}} Route */

/**
 * @typedef {object} Screen
 * @property {HTMLElement} element
 * @property {(topics: string[]) => void} [changed] Called for each frame of the live stream.
 * @property {(route: Route) => void} [navigate] Without it, a new URL makes a new screen.
 * @property {(key: string) => boolean} [press] Says whether the key was one of its shortcuts.
 */

/** @returns {Route} */
export function currentRoute() {
  const [path, ...query] = location.hash.slice(1).split("?");
  const [, screen, item] = path.split("/");
  return {
    screen: screen || "inbox",
    item: item ?? "",
    query: new URLSearchParams(query.join("?")),
  };
}

/**
 * @param {string} path
 * @param {Record<string, string>} [query] Empty values are left out.
 */
export function href(path, query = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return search.size ? `#/${path}?${search}` : `#/${path}`;
}

/** @param {{caller: string, conversation: string}} of */
export function conversationHref({ caller, conversation }) {
  return href("conversation", { caller, conversation });
}
