/** The sign-in page: a name and a passphrase, or a token. */

import * as api from "./api.js";
import { fill, h } from "./ui/dom.js";
import { brand, field, notice } from "./ui/parts.js";

/**
 * @param {() => void} signedIn
 * @param {string} [problem]
 */
export function signInPage(signedIn, problem) {
  const message = h("div", { role: "alert", hidden: true });
  const name = input("text", "username");
  const passphrase = input("password", "current-password");
  const token = input("password", "off");
  const fields = h("div", "stack");
  const submit = h("button", "button primary", "Sign in");
  const other = h("button", { class: "button plain", type: "button", click: switchMethod });
  const form = h(
    "form",
    { class: "panel stack", submit: send },
    h("div", {}, h("h1", {}, "Sign in"), h("p", "muted", "Review what your agents want to do.")),
    message,
    fields,
    submit,
    other,
  );

  /** @param {string} text */
  function say(text) {
    fill(message, notice("bad", text));
    message.hidden = false;
  }

  function switchMethod() {
    if (fields.contains(name)) {
      fill(fields, field("Token", token));
      fill(other, "Use a passphrase");
    } else {
      fill(fields, field("Name", name), field("Passphrase", passphrase));
      fill(other, "Use a token");
    }
    fields.querySelector("input")?.focus();
  }

  /** @param {SubmitEvent} event */
  async function send(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      const person = { name: name.value.trim(), passphrase: passphrase.value };
      await api.signIn(fields.contains(name) ? person : { token: token.value.trim() });
      signedIn();
    } catch (error) {
      say(/** @type {Error} */ (error).message);
      submit.disabled = false;
      [passphrase, token].find((secret) => secret.isConnected)?.select();
    }
  }

  /** @param {{passphrase: boolean, token: boolean}} methods Those that the config has. */
  function offer(methods) {
    other.hidden = !(methods.passphrase && methods.token);
    if (methods.token && !methods.passphrase) switchMethod();
    if (!methods.token && !methods.passphrase)
      say("Nobody can sign in yet. Add an approver first.");
    if (!form.contains(document.activeElement)) fields.querySelector("input")?.focus();
  }

  switchMethod();
  if (problem) say(problem);
  api.get("login").then(offer, (error) => say(error.message));
  const command = h("code", {}, "hookgate approver add NAME");
  const help = h("p", "muted small", "To add an approver, run", h("br"), command);
  return h("main", "sign-in", brand(), form, help);
}

/**
 * @param {string} type
 * @param {string} autocomplete
 */
function input(type, autocomplete) {
  return h("input", { class: "input", type, autocomplete, required: true, autocapitalize: "none" });
}
