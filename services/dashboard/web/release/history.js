// The record of attempts: what was released, how it ended, and who did what.

import { html } from "../dom.js";
import { card } from "../parts.js";
import { age } from "../time.js";

/** @import { AttemptView, RecordedAct, Tone } from "../types.js" */

const ATTEMPTS_SHOWN = 4;

/** @type {Record<NonNullable<AttemptView["outcome"]>, [words: string, tone: Tone]>} */
const OUTCOMES = {
  Promoted: ["promoted", "good"],
  FastPromoted: ["promoted in full", "warning"],
  RolledBack: ["rolled back to", "good"],
  FastRolledBack: ["rolled back to at once", "good"],
  Aborted: ["aborted", "bad"],
  Superseded: ["superseded", "neutral"],
};

/** @type {Record<RecordedAct["kind"], string>} */
const VERBS = {
  Deploy: "Deployed",
  Undo: "Undone",
  Promote: "Promoted",
  Skip: "Skipped",
  PromoteFull: "Promoted in full",
  Abort: "Aborted",
  Retry: "Retried",
  Pause: "Paused",
  Resume: "Resumed",
};

/** @param {AttemptView[]} all Newest first. */
export function attempts(all) {
  const [latest, earlier] = [all.slice(0, ATTEMPTS_SHOWN), all.slice(ATTEMPTS_SHOWN)];
  const list = (/** @type {AttemptView[]} */ some) => html("ol", {}, some.map(attempt));
  return (
    all.length > 0 &&
    card(
      "history",
      "History",
      list(latest),
      earlier.length > 0 &&
        html(
          "details",
          { "data-key": "earlier" },
          html("summary", {}, `${earlier.length} earlier`),
          list(earlier),
        ),
      all.some(({ acts }) => acts?.some((it) => it.user)) &&
        html(
          "p",
          { class: "hint" },
          "Clients report these names. Only an admission policy can vouch for them.",
        ),
    )
  );
}

/** @param {AttemptView} attempt */
function attempt({ revision, images, changeCause, outcome, endedAtStep, steps, ...rest }) {
  const [words, tone] = outcome ? OUTCOMES[outcome] : ["under way", "busy"];
  // An abort by a person is listed among the acts, with more detail than the message has.
  const cause = rest.acts?.some((it) => it.kind === "Abort") ? null : (rest.decidedBy ?? rest.message);
  const place = endedAtStep ? ` at step ${endedAtStep} of ${steps}` : "";
  return html(
    "li",
    { class: `attempt ${tone}` },
    html(
      "header",
      {},
      html("strong", {}, `Revision ${revision} ${words}${place}`),
      age(rest.endedAt ?? rest.startedAt, " ago"),
    ),
    html("p", {}, images.join(", ")),
    changeCause && html("p", {}, html("q", {}, changeCause)),
    cause && html("p", { class: "decided" }, cause),
    rest.acts?.map(act),
  );
}

/** @param {RecordedAct} act */
function act({ kind, at, step, user, manager, reason }) {
  const place = step && (kind === "Skip" ? ` step ${step}` : ` at step ${step}`);
  // The API server calls a client that gives no name "unknown".
  const who = user ? ` by ${user}` : manager && manager !== "unknown" && ` via ${manager}`;
  return html(
    "p",
    { class: "act" },
    html("span", {}, VERBS[kind], place, who, reason && [": ", html("q", {}, reason)]),
    age(at, " ago"),
  );
}
