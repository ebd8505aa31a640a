/**
 * Requests to the broker. The session is a header, kept for this tab and this port alone: a cookie
 * would also go to every other program that listens on localhost.
 */

/** @import {Session} from "./types.js" */

const SESSION_KEY = "hookgate-session";
const TIMEOUT_MS = 60_000;

/** Sends `signed-out` when the broker no longer knows the session. */
export const events = new EventTarget();

let clockOffset = 0;

/** A refusal by the broker, or its silence. The message is fit to show. */
export class ApiError extends Error {
  /**
   * @param {string} message
   * @param {string} code The broker's word for the cause, or "unreachable".
   */
  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

/**
 * @param {string} path
 * @param {RequestInit} options
 */
export async function request(path, options) {
  const session = sessionStorage.getItem(SESSION_KEY);
  const headers = new Headers({ "Content-Type": "application/json" });
  if (session) headers.set("Authorization", `Bearer ${session}`);
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(unreachable);
  if (response.ok) return response;

  // A request may outlive its session, and must not end the next one.
  if (response.status === 401 && session && session === sessionStorage.getItem(SESSION_KEY)) {
    sessionStorage.removeItem(SESSION_KEY);
    events.dispatchEvent(new Event("signed-out"));
  }
  const refusal = await response.json().catch(unreachable);
  throw new ApiError(sentence(refusal.error), refusal.code);
}

/** @param {string} words */
function sentence(words) {
  return words.charAt(0).toUpperCase() + words.slice(1).replace(/\.?$/, ".");
}

/** @returns {never} */
function unreachable() {
  const advice = "Check that it is running: hookgate status";
  throw new ApiError(`The broker does not answer. ${advice}`, "unreachable");
}

/**
 * @param {string} path
 * @param {Record<string, string> | URLSearchParams} [query]
 */
export async function get(path, query = {}) {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await request(`${path}?${new URLSearchParams(query)}`, { signal });
  return response.json().catch(unreachable);
}

/**
 * @param {string} path
 * @param {object} body
 */
export async function post(path, body = {}) {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await request(path, { method: "POST", body: JSON.stringify(body), signal });
  return response.json().catch(unreachable);
}

/** @param {{name: string, passphrase: string} | {token: string}} credential */
export async function signIn(credential) {
  sessionStorage.removeItem(SESSION_KEY);
  const { session } = await post("login", credential);
  sessionStorage.setItem(SESSION_KEY, session);
}

export async function signOut() {
  const ended = post("logout");
  sessionStorage.removeItem(SESSION_KEY);
  await Promise.allSettled([ended]);
}

/** @returns {Promise<Session | null>} */
export async function currentSession() {
  if (!sessionStorage.getItem(SESSION_KEY)) return null;
  const session = await get("session");
  clockOffset = session.now - Date.now() / 1000;
  return session;
}

/** The broker's time, in seconds. It decides what expires, and this device's clock may differ. */
export function now() {
  return Date.now() / 1000 + clockOffset;
}
