// How far the release has come: its steps, its traffic and what is due next.

import { html } from "../dom.js";
import { capitalised, card, meter } from "../parts.js";
import { countdown } from "../time.js";
import { kindOf, nameOf } from "./revisions.js";

/** @import { View } from "../types.js" */

const STATES = { done: "done", current: "under way", ahead: "to come" };

/** @param {View} view */
export function steps(view) {
  // With no step under way they are all done, unless the update was stopped or has not begun.
  const isOver = !view.aborted && view.revision > 0;
  const current = view.step?.number ?? (isOver ? Infinity : 0);
  const items = view.steps.map((step, index) => {
    const number = index + 1;
    const state = number < current ? "done" : number === current ? "current" : "ahead";
    const [, action = step, detail] = /^(\w+)(?:: |\{)(.*?)\}?$/.exec(step) ?? [];
    return html(
      "li",
      { class: state, "aria-current": state === "current" && "step" },
      html("span", { class: "marker" }, number, html("span", { class: "unseen" }, `, ${STATES[state]}: `)),
      html("strong", {}, action),
      html(
        "small",
        {},
        action === "setWeight" ? `${detail}%` : (detail ?? (action === "pause" && "until promoted")),
      ),
    );
  });
  return items.length > 0 && card("steps", "Steps", html("ol", { class: view.step ? "" : "resting" }, items));
}

/** @param {View} view */
export function traffic(view) {
  const serving = view.revisions.filter((it) => it.traffic > 0 || it.roles.length > 0);
  const shares = serving.map((it) => ({ percent: it.traffic, kind: kindOf(it), name: nameOf(it) }));
  // Shares by pods are rounded, and so need not total 100.
  const rest = view.strategy === "RoutedCanary" ? shares.reduce((left, it) => left - it.percent, 100) : 0;
  if (rest > 0 && rest < 100) shares.push({ percent: rest, kind: "other", name: "Other destinations" });
  const legend = shares.map(({ percent, kind, name }) =>
    html("li", { class: kind }, html("strong", {}, `${percent}%`), html("span", { class: "swatched" }, name)),
  );
  return (
    shares.length > 0 &&
    card(
      "traffic",
      "Traffic",
      meter(shares),
      html("ul", {}, legend),
      view.strategy === "Canary" &&
        html("p", { class: "hint" }, "With no router, traffic follows the available pods."),
    )
  );
}

/** @param {View} view */
export function deadlines(view) {
  const items = view.deadlines.map(({ what, at }) =>
    html("li", {}, html("span", {}, capitalised(what)), countdown(at)),
  );
  return items.length > 0 && card("deadlines", "Deadlines", html("ul", {}, items));
}
