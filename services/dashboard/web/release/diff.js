// A dialog that shows what differs between the pod templates of two revisions.

import { diff, explain } from "../api.js";
import { html, render } from "../dom.js";
import { sentence } from "../parts.js";
import { nameOf } from "./revisions.js";

/** @import { Diff, Key, Revision } from "../types.js" */

/**
 * Opens on the way from revision `number` to the newest. For the newest, it opens on the way from stable, or
 * else from the revision before it.
 *
 * @param {Key} rollout
 * @param {Revision[]} revisions Newest first.
 * @param {number} number
 * @param {AbortSignal} leaving
 */
export function compare(rollout, revisions, number, leaving) {
  const [newest, ...older] = revisions;
  const base =
    older.find((it) => it.number === number) ?? older.find((it) => it.roles.includes("stable")) ?? older[0];
  /** @type {(id: string, chosen: Revision | undefined) => HTMLSelectElement} */
  const choice = (id, chosen) =>
    html(
      "select",
      { id },
      revisions.map((it) => html("option", { value: it.number, selected: it === chosen }, nameOf(it))),
    );
  const [from, to] = [choice("diff-from", base), choice("diff-to", newest)];
  const result = html("div", { id: "diff", role: "status" });
  const close = html("button", { id: "close", type: "button" }, "Close");
  const dialog = html(
    "dialog",
    { class: "wide", "aria-labelledby": "diff-title" },
    html("h2", { id: "diff-title" }, `Compare revisions of ${rollout.name}`),
    html("div", { class: "pair" }, html("label", {}, "From", from), html("label", {}, "To", to)),
    result,
    html("div", { class: "buttons" }, close),
  );

  let latest = 0;
  async function load() {
    const own = ++latest;
    render(result, html("p", { class: "hint" }, "Loading…"));
    const content = await diff(rollout, from.value, to.value).then(changes, (error) =>
      html("p", { class: "problem" }, sentence(explain(error))),
    );
    // An earlier answer may arrive after a later one.
    if (own === latest) render(result, content);
  }

  dialog.addEventListener("change", load);
  close.addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => dialog.remove());
  leaving.addEventListener("abort", () => dialog.close());
  document.body.append(dialog);
  dialog.showModal();
  void load();
}

/** @param {Diff} diff */
function changes({ changes }) {
  if (changes.length === 0) return html("p", { class: "hint" }, "Their pod templates are the same.");
  const items = changes.map(({ path, before, after }) =>
    html(
      "li",
      {},
      html("strong", {}, path),
      before !== null && html("del", { class: "bad" }, `− ${before}`),
      after !== null && html("ins", { class: "good" }, `+ ${after}`),
    ),
  );
  return html("ul", {}, items);
}
