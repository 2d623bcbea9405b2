// A row for each Rollout.

import { pathOf } from "../api.js";
import { html } from "../dom.js";
import { STRATEGIES, meter, stateBadges } from "../parts.js";
import { age } from "../time.js";
import { idOf } from "./store.js";

/** @import { Child, Summary } from "../types.js" */

/** @param {Summary} rollout */
const texts = ({ step, weight, pods, strategy, revision }) => ({
  step: step ? `${step.number} of ${step.of}` : "",
  weight: weight === null ? "" : `${weight}%`,
  ready: `${pods.available}/${pods.desired}`,
  strategy: STRATEGIES[strategy],
  revision: `revision ${revision}`,
});

/** @type {[title: string, cell: (rollout: Summary) => Child][]} */
const COLUMNS = [
  ["Rollout", (it) => [html("a", { href: `#/${pathOf(it)}` }, it.name), html("small", {}, it.namespace)]],
  ["Status", stateBadges],
  // It may start with a metric's name, so it is not capitalised.
  ["Message", (it) => html("span", { title: it.headline }, it.headline)],
  ["Step", (it) => it.step && progress(texts(it).step, (100 * it.step.number) / it.step.of)],
  ["Weight", (it) => texts(it).weight],
  ["Ready", (it) => texts(it).ready],
  ["Strategy", (it) => [texts(it).strategy, html("small", {}, texts(it).revision)]],
  ["Age", (it) => age(it.created)],
];

/** @type {WeakMap<Summary, string>} */
const ROW_TEXTS = new WeakMap();

/**
 * What a row shows, in lower case, for the search. The age is left out, as it changes by itself.
 *
 * @param {Summary} rollout
 */
export function rowText(rollout) {
  let text = ROW_TEXTS.get(rollout);
  if (text === undefined) {
    const { state, stuck, headline } = rollout;
    const cells = [idOf(rollout), state, stuck ? "stuck" : "", headline, ...Object.values(texts(rollout))];
    text = cells.join(" ").toLowerCase();
    ROW_TEXTS.set(rollout, text);
  }
  return text;
}

/** @param {Summary[]} rollouts */
export function table(rollouts) {
  const head = COLUMNS.map(([title]) => html("th", { class: title.toLowerCase(), scope: "col" }, title));
  const rows = rollouts.map((rollout) => {
    const cells = COLUMNS.map(([title, cell]) => html("td", { class: title.toLowerCase() }, cell(rollout)));
    return html("tr", { class: rollout.stuck && "is-stuck", "data-key": idOf(rollout) }, cells);
  });
  return html("table", { id: "fleet" }, html("thead", {}, html("tr", {}, head)), html("tbody", {}, rows));
}

/**
 * @param {string} text
 * @param {number} percent
 */
function progress(text, percent) {
  return [text, meter([{ percent, kind: "new" }])];
}
