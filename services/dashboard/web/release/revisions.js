// Each revision that is kept, with its pods.

import { html } from "../dom.js";
import { card, count } from "../parts.js";
import { age } from "../time.js";
import { offerButton } from "./acts.js";

/** @import { PodView, Release, Revision } from "../types.js" */

// Those in trouble come first, and the rest are folded away.
const PODS_SHOWN = 6;

/**
 * Decides a revision's colour, which is the same all over the page.
 *
 * @param {Revision | undefined} revision
 */
export function kindOf(revision) {
  if (revision?.roles.includes("stable")) return "stable";
  return revision?.roles.length ? "new" : "other";
}

/** @param {Revision} revision */
export function nameOf({ number, roles }) {
  return [`Revision ${number}`, roles.join(", ")].filter(Boolean).join(" · ");
}

/** @param {Release} release */
export function revisions({ view, offers }) {
  const items = view.revisions.map((revision) => {
    const { number, replicaSet, images, desired, available, refusal } = revision;
    const undo = offers.find(({ request }) => request.act === "undo" && request.revision === number);
    return html(
      "li",
      { class: `revision ${kindOf(revision)}`, "data-key": replicaSet },
      html(
        "header",
        {},
        html("h3", { class: "swatched" }, nameOf(revision)),
        view.revisions.length > 1 &&
          html(
            "button",
            { type: "button", class: "small", "aria-haspopup": "dialog", "data-compare": number },
            "Compare",
          ),
        undo && offerButton(undo, "small", "Undo to this"),
      ),
      html(
        "ul",
        { class: "facts" },
        html("li", {}, desired === 0 ? "Scaled down" : `${available}/${desired} available`),
        [...images, replicaSet].map((name) => html("li", {}, name)),
        html("li", {}, age(revision.created, " old")),
      ),
      refusal && html("p", { class: "problem" }, refusal),
      pods(revision.pods),
    );
  });
  return items.length > 0 && card("revisions", "Revisions", html("ul", {}, items));
}

/** @param {PodView[]} all */
function pods(all) {
  const sorted = all.toSorted(
    (a, b) => Number(b.failing) - Number(a.failing) || Number(a.ready) - Number(b.ready),
  );
  const [first, rest] = [sorted.slice(0, PODS_SHOWN), sorted.slice(PODS_SHOWN)];
  const list = (/** @type {PodView[]} */ some) =>
    html("ul", { class: "pods", "data-key": "pods" }, some.map(pod));
  const summary = `${rest.length} more, ${rest.filter((it) => it.ready).length} of them ready`;
  return [
    first.length > 0 && list(first),
    rest.length > 0 && html("details", { "data-key": "more" }, html("summary", {}, summary), list(rest)),
  ];
}

/** @param {PodView} pod */
function pod({ name, state, ready, failing, restarts, created, message }) {
  const tone = ready ? "good" : failing ? "bad" : "warning";
  return html(
    "li",
    { "data-key": name },
    html("span", { class: "name" }, name),
    html(
      "span",
      { class: `dotted ${tone}`, title: message },
      restarts > 0 ? `${state}, ${count(restarts, "restart")}` : state,
    ),
    age(created),
  );
}
