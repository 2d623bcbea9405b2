// Where requests go, as the routing objects have it.

import { html } from "../dom.js";
import { card } from "../parts.js";
import { kindOf } from "./revisions.js";

/** @import { RouteView, View } from "../types.js" */

/** @param {View} view */
export function routes(view) {
  const items = view.routes.map((it) => route(it, view));
  return items.length > 0 && card("routes", "Routes", html("ul", {}, items));
}

/**
 * @param {RouteView} route
 * @param {View} view
 */
function route({ object, name, managed, matches, targets }, view) {
  const destinations = targets.map(({ name, revision, weight, mirror }) =>
    html(
      "li",
      { class: kindOf(view.revisions.find((it) => it.number === revision)) },
      html(
        "span",
        { class: "swatched" },
        mirror ? `${name}, mirrored` : name,
        revision !== null && html("small", {}, `revision ${revision}`),
      ),
      html("span", {}, `${weight}%`),
    ),
  );
  return html(
    "li",
    { class: "route" },
    html(
      "header",
      {},
      html("h3", {}, name),
      managed && html("span", { class: "tag" }, "managed"),
      html("small", {}, `${object.kind} ${object.name}`),
    ),
    matches.map((match, index) =>
      html("p", { class: "hint" }, index === 0 ? "If " : "or ", html("code", {}, match)),
    ),
    html("ul", {}, destinations),
  );
}
