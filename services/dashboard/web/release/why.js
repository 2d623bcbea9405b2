// The answer of `sluice why`.

import { html } from "../dom.js";
import { capitalised, card } from "../parts.js";
import { withLocalTimes } from "../time.js";

/** @import { Cause, Release } from "../types.js" */

/** @param {Release} release */
export function why({ causes, view }) {
  const gaps = view.gaps.map((gap) => html("li", {}, gap));
  return card(
    "why",
    "What it waits for",
    causes.length > 0
      ? html("ul", {}, causes.map(cause))
      : html("p", { class: "hint" }, "It is waiting for nothing."),
    gaps.length > 0 &&
      html(
        "details",
        { class: "gaps", "data-key": "gaps" },
        html("summary", {}, "Parts of the release could not be read"),
        html("ul", {}, gaps),
      ),
  );
}

/** @param {Cause} cause */
function cause({ object, message, next }) {
  return html(
    "li",
    { class: "cause" },
    html("p", {}, withLocalTimes(capitalised(message))),
    object.kind !== "Rollout" && html("small", {}, `${object.kind} ${object.namespace}/${object.name}`),
    html(
      "ul",
      {},
      next.map((advice) => html("li", {}, withCommands(capitalised(advice)))),
    ),
  );
}

/** @param {string} advice Commands are in backquotes. */
function withCommands(advice) {
  return advice.split("`").map((part, index) => (index % 2 === 1 ? html("code", {}, part) : part));
}
