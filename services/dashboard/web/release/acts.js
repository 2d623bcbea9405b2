// Promote, abort, retry and undo. Each asks first.

import { Refusal, carryOut } from "../api.js";
import { html, render } from "../dom.js";
import { sentence } from "../parts.js";
import { notify } from "../shell.js";

/** @import { Act, Key, Offer } from "../types.js" */

// The record's limit, which the server counts in bytes.
const LONGEST_REASON = 256;

/** @param {Act} request */
function label(request) {
  if (request.act === "promote") return request.full ? "Promote in full" : "Promote";
  return { abort: "Abort", retry: "Retry", undo: "Undo" }[request.act];
}

/** @param {Offer} offer */
export function idOfOffer({ request }) {
  if (request.act === "undo") return `undo-${request.revision}`;
  return request.act === "promote" && request.full ? "promote-full" : request.act;
}

/**
 * @param {Offer} offer
 * @param {string} look
 */
export function offerButton(offer, look, text = label(offer.request)) {
  const id = idOfOffer(offer);
  const attributes = { class: look, "data-key": id, "data-offer": id, title: offer.effect };
  return html("button", { type: "button", "aria-haspopup": "dialog", ...attributes }, text);
}

/**
 * Asks about the offer as it is now. The server does nothing if the release has moved on by the time of the answer.
 *
 * @param {Key} rollout
 * @param {Offer} offer
 * @param {AbortSignal} leaving
 */
export function askAbout(rollout, { request, effect }, leaving) {
  const name = `${rollout.namespace}/${rollout.name}`;
  const isDrastic = request.act === "abort" || (request.act === "promote" && request.full);
  const problem = html("p", { class: "problem", role: "alert" });
  const reason = html("input", { id: "reason", maxlength: LONGEST_REASON, autocomplete: "off" });
  // Cancel has the focus, so that a key which is held down does not confirm.
  const cancel = html("button", { id: "cancel", type: "button", autofocus: true }, "Cancel");
  const confirm = html("button", { id: "confirm", type: "button", class: isDrastic ? "danger" : "primary" });
  const dialog = html(
    "dialog",
    { "aria-labelledby": "question", "aria-describedby": "effect" },
    html("h2", { id: "question" }, `${label(request).replace(/^\S+/, (verb) => `${verb} ${name}`)}?`),
    html("p", { id: "effect" }, effect),
    html("label", {}, "Reason, for the record (optional)", reason),
    problem,
    html("div", { class: "buttons" }, cancel, confirm),
  );
  /** @param {boolean} isBusy */
  const setBusy = (isBusy) => {
    confirm.disabled = cancel.disabled = isBusy;
    render(confirm, isBusy ? "Sending…" : label(request));
  };

  cancel.addEventListener("click", () => dialog.close());
  confirm.addEventListener("click", async () => {
    setBusy(true);
    try {
      const done = await carryOut(rollout, request, reason.value.trim());
      const outcome = `Rollout ${name} ${done.message}.`;
      if (done.changed) dialog.close();
      if (dialog.open) render(problem, outcome);
      else notify(outcome);
    } catch (error) {
      if (dialog.open) render(problem, failure(error));
      else notify(failure(error));
    }
    setBusy(false);
    cancel.focus();
  });
  dialog.addEventListener("close", () => dialog.remove());
  leaving.addEventListener("abort", () => dialog.close());
  setBusy(false);
  document.body.append(dialog);
  dialog.showModal();
}

/** @param {unknown} error */
function failure(error) {
  if (error instanceof Refusal && !error.isFromProxy && error.status < 500)
    return `Refused: ${error.message}`;
  const cause = error instanceof Refusal ? sentence(error.message) : "No answer came.";
  return `${cause} It may have been done all the same, so look at the release before you try again.`;
}
