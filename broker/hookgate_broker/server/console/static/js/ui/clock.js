/** Times on the page, and the countdowns that tick. */

import { now } from "../api.js";
import { h } from "./dom.js";
import { moment, span } from "./format.js";

const SOON_SECONDS = 300;

/** @param {number} seconds Since 1970. */
export function time(seconds) {
  const date = new Date(seconds * 1000);
  return h("time", { datetime: date.toISOString(), title: date.toString() }, moment(date));
}

/** @param {number} deadline In seconds since 1970. */
export function timeLeft(deadline) {
  const element = h("span", { class: "time-left numeric", "data-deadline": deadline });
  tick(element);
  return element;
}

/** @param {Element} element */
function tick(element) {
  const left = Number(element.getAttribute("data-deadline")) - now();
  element.textContent = left > 0 ? `${span(left)} left` : "No time left";
  element.classList.toggle("soon", left < SOON_SECONDS);
}

/** @param {AbortSignal} signal */
export function tickClocks(signal) {
  const timer = setInterval(() => document.querySelectorAll("[data-deadline]").forEach(tick), 1000);
  signal.addEventListener("abort", () => clearInterval(timer));
}
