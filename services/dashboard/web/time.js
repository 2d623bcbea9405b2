// Times and spans, by the server's clock.

import { html } from "./dom.js";

let skew = 0;

/** @param {string} serverTime */
export function setClock(serverTime) {
  skew = Date.parse(serverTime) - Date.now();
}

/** @param {string} time */
function secondsSince(time) {
  return (Date.now() + skew - Date.parse(time)) / 1000;
}

/**
 * In its two largest units, as the CLI writes it: `45s`, `2m30s`, `12d4h`.
 *
 * @param {number} length In seconds.
 */
function span(length) {
  const seconds = Math.max(0, Math.floor(length));
  const counts = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const first = counts.findIndex((count) => count > 0);
  const parts = counts.map((count, unit) =>
    count > 0 && unit <= first + 1 ? `${count}${"dhms"[unit]}` : "",
  );
  return parts.join("") || "0s";
}

/**
 * @param {string} time
 * @param {string} text
 */
function stamped(time, text) {
  return html("time", { datetime: time, title: time }, text);
}

/**
 * In its largest unit, so that a page at rest does not flicker.
 *
 * @param {string} time
 */
export function age(time, suffix = "") {
  return stamped(time, span(secondsSince(time)).replace(/(?<=\D).*/, "") + suffix);
}

/** @param {string} time */
export function countdown(time) {
  const since = secondsSince(time);
  return stamped(time, since < 0 ? `in ${span(Math.ceil(-since))}` : `due for ${span(since)}`);
}

const TIME_OF_DAY = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

/** @param {string | number} time */
export function timeOfDay(time) {
  return TIME_OF_DAY.format(new Date(time));
}

const DAY_AND_TIME = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "long",
  hourCycle: "h23",
});

/** @param {string} text Times in it are written as Kubernetes writes them. */
export function withLocalTimes(text) {
  return text.split(/(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)/).map((part, index) => {
    const time = index % 2 === 1 ? Date.parse(part) : NaN;
    return Number.isNaN(time) ? part : stamped(part, DAY_AND_TIME.format(time));
  });
}

/**
 * Keeps ages and countdowns moving.
 *
 * @param {() => void} draw
 * @param {AbortSignal} leaving
 */
export function everySecond(draw, leaving) {
  const timer = setInterval(() => document.hidden || draw(), 1000);
  leaving.addEventListener("abort", () => clearInterval(timer));
}
