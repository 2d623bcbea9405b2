// The release's name and state, and what can be done to it.

import { html } from "../dom.js";
import { fleetAddress } from "../fleet/filter.js";
import { STRATEGIES, stateBadges } from "../parts.js";
import { offerButton } from "./acts.js";

/** @import { Key, Release } from "../types.js" */

/** @param {Key} rollout */
export function breadcrumbs({ namespace, name }) {
  const places = [
    html("a", { href: fleetAddress() }, "Rollouts"),
    html("a", { href: `#/?${new URLSearchParams({ namespace })}` }, namespace),
    html("span", { "aria-current": "page" }, name),
  ];
  const items = places.map((place) => html("li", {}, place));
  return html("nav", { class: "breadcrumbs", "aria-label": "Breadcrumbs" }, html("ol", {}, items));
}

/** @param {Release} release */
export function header({ view, offers, lacksRights, traceUrl }) {
  const { desired, available, updated } = view.pods;
  const facts = [
    STRATEGIES[view.strategy],
    `Revision ${view.revision}`,
    `Pods: ${desired} desired, ${updated} updated, ${available} available`,
    traceUrl
      ? html("a", { id: "trace", href: traceUrl, target: "_blank", rel: "noreferrer" }, "Open trace")
      : view.traceId && ["Trace ", html("code", { id: "trace" }, view.traceId)],
  ];
  // An undo to any other revision has its button beside that revision.
  const shown = offers.filter((it) => it.primary);
  // After an abort, the first button must not be the one that overrides it.
  shown.sort((a, b) => Number(b.request.act === "retry") - Number(a.request.act === "retry"));
  const buttons = shown.map((offer) => {
    const { request } = offer;
    const endsPause = request.act === "promote" && !request.full && view.phase === "Paused";
    return offerButton(offer, endsPause ? "primary" : "");
  });
  return html(
    "header",
    { class: "release-header" },
    html(
      "div",
      {},
      html(
        "div",
        { class: "title" },
        html("h1", {}, view.name),
        html("span", { id: "phase", role: "status" }, stateBadges(view)),
      ),
      html("p", { id: "message" }, view.headline),
      html(
        "ul",
        { class: "facts" },
        facts.map((fact) => fact && html("li", {}, fact)),
      ),
    ),
    html("div", { id: "acts", class: "buttons", role: "group", "aria-label": "Acts" }, buttons),
    lacksRights &&
      html(
        "small",
        { id: "rights" },
        offers.length > 0 ? "Other acts need more rights." : "You may only watch this release.",
      ),
  );
}
