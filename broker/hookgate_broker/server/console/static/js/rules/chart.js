/** Bar charts of counts over time. */

/** @import {Report} from "../types.js" */

import { inert } from "../text/inert.js";
import { h, sized } from "../ui/dom.js";
import { count, day, number, timeOfDay } from "../ui/format.js";

const NAMED_SERIES = 4;
const TICKS = 4;
const DAY_SECONDS = 86400;

/** @param {number[]} values */
export function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/**
 * Stops over time, stacked by rule. The noisiest rules have a colour each.
 * @param {Report} report
 */
export function stopsChart(report) {
  const buckets = report.decisions_over_time.map((_, index) => index);
  const rules = report.rules.filter((rule) => sum(rule.stops_over_time) > 0);
  const series = rules.slice(0, NAMED_SERIES).map(({ plugin, rule, stops_over_time }) => ({
    name: rule || plugin,
    values: stops_over_time,
  }));
  const others = rules.slice(NAMED_SERIES);
  if (others.length) {
    const values = buckets.map((index) => sum(others.map((rule) => rule.stops_over_time[index])));
    series.push({ name: count(others.length, "other rule"), values });
  }

  const totals = buckets.map((index) => sum(series.map(({ values }) => values[index])));
  const top = roundUp(Math.max(1, ...totals));
  const bars = buckets.map((index) => {
    const parts = series.map(({ values }, place) => {
      return sized(h("span", `series-${place}`), { length: values[index] / top });
    });
    const start = startOf(report, index);
    const title = `${day(start)}, ${timeOfDay(start).slice(0, 5)}: ${count(totals[index], "stop")}`;
    return h("div", { title }, parts);
  });
  const legend = series.map(({ name }, place) => h("li", `dot series-${place}`, inert(name)));
  const label = `${count(sum(totals), "stop")}, at most ${number(Math.max(...totals))} in one bar`;
  return h(
    "figure",
    "chart padded",
    h(
      "div",
      "scale",
      [top, top / 2, 0].map((value) => h("span", {}, number(value))),
    ),
    h("div", { class: "bars", role: "img", "aria-label": label }, bars),
    timeAxis(report),
    h("ul", "legend", legend),
  );
}

/**
 * The next even number that has one significant digit, or is below 10.
 * @param {number} value
 */
function roundUp(value) {
  const step = Math.max(2, 10 ** Math.floor(Math.log10(value)));
  return Math.ceil(value / step) * step;
}

/**
 * @param {Report} report
 * @param {number} bucket
 */
function startOf(report, bucket) {
  return new Date((report.since + bucket * report.bucket_seconds) * 1000);
}

/** @param {Report} report */
function timeAxis(report) {
  const buckets = report.decisions_over_time.length;
  const showsDays = buckets * report.bucket_seconds > 2 * DAY_SECONDS;
  const ticks = Array.from({ length: TICKS }, (_, tick) => {
    const start = startOf(report, (tick * buckets) / TICKS);
    return h("span", {}, showsDays ? day(start) : timeOfDay(start).slice(0, 5));
  });
  return h("div", "axis", ticks, h("span", "now", "Now"));
}

/**
 * A small chart with no scale, for a row of a list.
 * @param {number[]} values
 */
export function sparkline(values) {
  const top = Math.max(1, ...values);
  const bars = values.map((value) => sized(h("span"), { length: value / top }));
  return h("span", { class: "sparkline", "aria-hidden": "true" }, bars);
}
