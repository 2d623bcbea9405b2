// Small pieces that several pages use.

import { html, svg } from "./dom.js";

/** @import { Child, Outcome, State, Strategy, Summary, Tone } from "./types.js" */

/** @type {Record<State | Outcome | "Stuck", Tone>} */
export const TONES = {
  Healthy: "good",
  Progressing: "busy",
  Paused: "warning",
  Degraded: "bad",
  Stuck: "bad",
  Deleting: "neutral",
  Unknown: "neutral",
  Skipped: "neutral",
  Stopped: "neutral",
  Pending: "neutral",
  Running: "busy",
  Successful: "good",
  Inconclusive: "warning",
  Error: "bad",
  Failed: "bad",
};

/** @type {Record<Strategy, string>} */
export const STRATEGIES = { Canary: "Canary by pods", RoutedCanary: "Canary", BlueGreen: "Blue-green" };

/** @param {State | Outcome} state */
export function badge(state) {
  return html("span", { class: `badge ${TONES[state]}` }, state);
}

/** @param {Summary} rollout */
export function stateBadges({ state, stuck }) {
  return [badge(state), stuck && [" ", html("span", { class: "badge stuck" }, "Stuck")]];
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Child[]} content
 */
export function card(id, title, ...content) {
  const heading = html("h2", { id: `${id}-title` }, title);
  return html(
    "section",
    { id, class: "card", "data-key": id, "aria-labelledby": heading.id },
    heading,
    content,
  );
}

/**
 * Shown in place of missing content.
 *
 * @param {string} title
 * @param {Child[]} lines
 */
export function absence(title, ...lines) {
  const paragraphs = lines.map((line) => line && html("p", {}, line));
  return html("div", { class: "absence", "data-key": "absence" }, html("h2", {}, title), paragraphs);
}

/**
 * Shares of a whole, side by side. The figures are always written beside it.
 *
 * @param {{ percent: number, kind: string }[]} shares
 */
export function meter(shares) {
  let start = 0;
  const bars = shares
    .filter((it) => it.percent > 0)
    .map(({ percent, kind }) => {
      const x = `${start}%`;
      start += percent;
      return svg("rect", { class: kind, x, width: `${percent}%`, height: "100%" });
    });
  return svg("svg", { class: "meter", "aria-hidden": "true" }, bars);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * Capitalises the first word, unless it is a name such as `spec.paused` or `sluice-router`.
 *
 * @param {string} text
 */
export function capitalised(text) {
  return text.replace(/^[a-z](?=[a-z]*[ ,])/, (letter) => letter.toUpperCase());
}

/** @param {string} text */
export function sentence(text) {
  return capitalised(text).replace(/\.?$/, ".");
}
