/** Numbers and times in words. */

const MINUTE = 60;
const HOUR = 3600;
const DAY = 86400;

/** @param {number} value */
export function number(value) {
  return value.toLocaleString("en");
}

/**
 * @param {number} value
 * @param {string} noun In the singular.
 */
export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  const share = whole ? part / whole : 0;
  return share.toLocaleString("en", { style: "percent", maximumSignificantDigits: 2 });
}

/** @param {number} microseconds */
export function duration(microseconds) {
  if (microseconds >= 1e6) return `${(microseconds / 1e6).toFixed(2)} s`;
  return `${(microseconds / 1000).toFixed(microseconds < 10_000 ? 1 : 0)} ms`;
}

/** @param {number} seconds */
export function span(seconds) {
  if (seconds < MINUTE) return `${Math.max(0, Math.floor(seconds))} s`;
  if (seconds < 2 * HOUR) return `${Math.floor(seconds / MINUTE)} min`;
  if (seconds < 2 * DAY) return `${Math.floor(seconds / HOUR)} h`;
  return count(Math.floor(seconds / DAY), "day");
}

/** @param {Date} date */
export function day(date) {
  return date.toLocaleDateString("en", { month: "short", day: "numeric" });
}

/** @param {Date} date */
export function timeOfDay(date) {
  return date.toLocaleTimeString("en", { hourCycle: "h23" });
}

/**
 * The time of day, after the date unless that is today.
 * @param {Date} date
 */
export function moment(date) {
  const today = date.toDateString() === new Date().toDateString();
  return today ? timeOfDay(date) : `${day(date)}, ${timeOfDay(date).slice(0, 5)}`;
}
