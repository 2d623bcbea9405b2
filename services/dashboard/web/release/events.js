// What has happened, newest first.

import { html } from "../dom.js";
import { card } from "../parts.js";
import { age } from "../time.js";

/** @import { EventView } from "../types.js" */

const EVENTS_SHOWN = 8;

/** @param {EventView[]} all */
export function events(all) {
  const [latest, earlier] = [all.slice(0, EVENTS_SHOWN), all.slice(EVENTS_SHOWN)];
  const list = (/** @type {EventView[]} */ some) => html("ol", {}, some.map(event));
  return card(
    "events",
    "Events",
    latest.length > 0
      ? list(latest)
      : html("p", { class: "hint" }, "None to show. Kubernetes forgets them after a while."),
    earlier.length > 0 &&
      html("details", {}, html("summary", {}, `${earlier.length} earlier`), list(earlier)),
  );
}

/** @param {EventView} event */
function event({ name, at, warning, reason, message }) {
  return html(
    "li",
    { class: warning ? "warning" : "neutral", "data-key": name },
    html(
      "header",
      {},
      html("strong", {}, warning && html("span", { class: "unseen" }, "Warning: "), reason),
      age(at, " ago"),
    ),
    html("p", {}, message),
  );
}
