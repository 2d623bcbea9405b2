// How far the release has come: its steps, its traffic and what is due next.

import { html } from "../dom.js";
import { capitalised, card, meter } from "../parts.js";
import { countdown } from "../time.js";
import { kindOf, nameOf } from "./revisions.js";

/** @import { StepMark, View } from "../types.js" */

/** @type {Record<StepMark, { look: string, words: string, isShown?: boolean }>} */
const MARKS = {
  Done: { look: "done", words: "done" },
  Current: { look: "current", words: "under way" },
  Ahead: { look: "ahead", words: "to come" },
  Skipped: { look: "skipped", words: "skipped", isShown: true },
  Stopped: { look: "stopped", words: "stopped here", isShown: true },
  NotReached: { look: "unreached", words: "not reached", isShown: true },
  Unknown: { look: "unknown", words: "not recorded" },
};

const SOURCES = {
  Routes: "",
  Pods: "With no router, traffic follows the available pods.",
  Status: "The routing objects cannot be read, so these shares are from status and may be out of date.",
};

/** @param {View} view */
export function steps(view) {
  const items = view.steps.map((step, index) => {
    const number = index + 1;
    const { look, words, isShown } = MARKS[view.marks[index] ?? "Unknown"];
    const [, action = step, detail] = /^(\w+)(?:: |\{)(.*?)\}?$/.exec(step) ?? [];
    return html(
      "li",
      { class: look, title: words, "aria-current": look === "current" && "step" },
      html(
        "span",
        { class: "marker" },
        number,
        !isShown && html("span", { class: "unseen" }, `, ${words}: `),
      ),
      html("strong", {}, action),
      html(
        "small",
        {},
        action === "setWeight" ? `${detail}%` : (detail ?? (action === "pause" && "until promoted")),
      ),
      isShown && html("small", { class: "mark" }, words),
    );
  });
  return items.length > 0 && card("steps", "Steps", html("ol", { class: view.step ? "" : "resting" }, items));
}

/** @param {View} view */
export function traffic(view) {
  const serving = view.revisions.filter((it) => it.traffic > 0 || it.roles.length > 0);
  const shares = serving.map((it) => ({ percent: it.traffic, kind: kindOf(it), name: nameOf(it) }));
  // Shares by pods are rounded, and so need not total 100.
  const rest = view.trafficSource !== "Pods" ? shares.reduce((left, it) => left - it.percent, 100) : 0;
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
      view.aborted &&
        view.trafficSource !== "Status" &&
        html(
          "p",
          { id: "back", class: `hint dotted ${view.backOnStable ? "good" : "bad"}` },
          view.backOnStable ? "Traffic is back on stable." : "Traffic is not yet back on stable.",
        ),
      SOURCES[view.trafficSource] && html("p", { class: "hint" }, SOURCES[view.trafficSource]),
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
