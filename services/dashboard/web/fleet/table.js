// A row for each Rollout.

import { pathOf } from "../api.js";
import { html } from "../dom.js";
import { STRATEGIES, badge, capitalised, meter } from "../parts.js";
import { age } from "../time.js";
import { idOf } from "./store.js";

/** @import { Child, Summary } from "../types.js" */

/** @type {[title: string, cell: (rollout: Summary) => Child][]} */
const COLUMNS = [
  ["Rollout", (it) => [html("a", { href: `#/${pathOf(it)}` }, it.name), html("small", {}, it.namespace)]],
  ["Status", (it) => badge(it.phase)],
  ["Message", (it) => html("span", { title: it.message }, capitalised(it.message))],
  ["Step", ({ step }) => step && progress(`${step.number} of ${step.of}`, (100 * step.number) / step.of)],
  ["Weight", ({ weight }) => weight !== null && `${weight}%`],
  ["Ready", ({ pods }) => `${pods.available}/${pods.desired}`],
  ["Strategy", (it) => [STRATEGIES[it.strategy], html("small", {}, `revision ${it.revision}`)]],
  ["Age", (it) => age(it.created)],
];

/** @param {Summary[]} rollouts */
export function table(rollouts) {
  const head = COLUMNS.map(([title]) => html("th", { class: title.toLowerCase(), scope: "col" }, title));
  const rows = rollouts.map((rollout) => {
    const cells = COLUMNS.map(([title, cell]) => html("td", { class: title.toLowerCase() }, cell(rollout)));
    return html("tr", { "data-key": idOf(rollout) }, cells);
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
