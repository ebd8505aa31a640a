/** Requests to the broker. */

/** @import {Session} from "./types.js" */

import * as login from "./session.js";

const TIMEOUT_MS = 60_000;

/** Sends `signed-out` when the person has to sign in. Its `detail` says why. */
export const events = new EventTarget();

let clockOffset = 0;
let readOnly = false;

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
  const session = login.token();
  const headers = new Headers({ "Content-Type": "application/json" });
  if (session) headers.set("Authorization", `Bearer ${session}`);
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(unreachable);
  if (response.ok) return response;

  // A request may outlive its session, and must not end the next one.
  if (response.status === 401 && session && session === login.token()) {
    if (readOnly && options.method === "POST") confirmIdentity();
    else requireSignIn("Your session has ended, or the broker has restarted. Sign in again.");
  }
  const refusal = await response.json().catch(unreachable);
  throw new ApiError(sentence(refusal.error), refusal.code);
}

/** @param {string} why */
function requireSignIn(why) {
  login.forget();
  events.dispatchEvent(new CustomEvent("signed-out", { detail: why }));
}

/** For a tab that can only read. */
export function confirmIdentity() {
  requireSignIn("The page was loaded again, so sign in again to make a change.");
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
  login.forget();
  login.keep(await post("login", credential));
}

export async function signOut() {
  const ended = post("logout");
  login.forget();
  await Promise.allSettled([ended]);
}

/** @returns {Promise<Session | null>} */
export async function currentSession() {
  if (!login.token()) return null;
  const session = await get("session");
  clockOffset = session.now - Date.now() / 1000;
  readOnly = session.read_only;
  return session;
}

/** The broker's time, in seconds. It decides what expires, and this device's clock may differ. */
export function now() {
  return Date.now() / 1000 + clockOffset;
}
