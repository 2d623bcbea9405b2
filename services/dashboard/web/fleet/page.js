// All Rollouts that the user may list.

import { html, onClick, render } from "../dom.js";
import { follow } from "../live.js";
import { TONES, absence, count, sentence } from "../parts.js";
import { showOutOfDate } from "../shell.js";
import { everySecond } from "../time.js";
import {
  STRATEGY_FILTERS,
  fleetAddress,
  isIn,
  matching,
  readFilter,
  rememberNamespace,
  saveFilter,
} from "./filter.js";
import { Store } from "./store.js";
import { table } from "./table.js";

/** @import { Refusal } from "../api.js" */
/** @import { Session, State, Summary } from "../types.js" */
/** @import { Filter } from "./filter.js" */

/** @typedef {State | "Stuck" | ""} Tile Empty is all Rollouts. */

/** @type {Tile[]} */
const TILES = ["", "Stuck", "Degraded", "Paused", "Progressing", "Healthy"];

/** @type {Tile[]} Shown only while a Rollout is in that state. */
const RARE_TILES = ["Deleting", "Unknown"];

// Only these rows exist as elements, which keeps the page quick whatever the fleet's size.
const ROWS_AT_ONCE = 50;

// These outlast a visit to a release, so that Back shows the list at once and as it was left.
let store = new Store("");
let left = { address: "", rows: ROWS_AT_ONCE, scroll: 0 };

/**
 * @param {HTMLElement} page
 * @param {Session} session
 * @param {AbortSignal} leaving
 */
export function showFleet(page, session, leaving) {
  const filter = readFilter(session);
  const tiles = html("div", { class: "tiles", role: "group", "aria-label": "Status" });
  const namespaces = html("datalist", { id: "namespaces" });
  const loading = html("small", { id: "loading", role: "status" });
  const list = html("div", { class: "card flush" });
  saveFilter(filter, session);
  const place = left.address === fleetAddress() ? left : { rows: ROWS_AT_ONCE, scroll: 0 };
  let [rows, stream] = [place.rows, new AbortController()];
  /** @type {Refusal | null} */
  let refusal = null;

  function draw() {
    const found = matching(store.sorted, filter);
    const chosen = found.filter((it) => isIn(it, filter.phase));
    const rare = RARE_TILES.filter((state) => state === filter.phase || found.some((it) => isIn(it, state)));
    render(
      tiles,
      [...TILES, ...rare].map((state) => tile(state, found, filter)),
    );
    showOutOfDate(store.sorted.some((it) => it.outOfDate));
    render(loading, !store.isComplete && store.sorted.length > 0 && "Still loading, so counts may change…");
    render(list, refusal ? refused(refusal, filter) : listing(chosen, rows));
  }

  function listen() {
    stream.abort();
    stream = new AbortController();
    refusal = null;
    if (store.namespace !== filter.namespace) store = new Store(filter.namespace);
    follow(
      `rollouts?${new URLSearchParams({ namespace: filter.namespace })}`,
      {
        opened() {
          store.startResync();
          rememberNamespace(session, filter.namespace);
        },
        told(news) {
          if (news.type === "rollouts") store.apply(news);
          if (!filter.namespace) render(namespaces, suggestions());
          refusal = null;
          draw();
        },
        refused(cause) {
          [refusal, store] = [cause, new Store(filter.namespace)];
          draw();
        },
      },
      AbortSignal.any([leaving, stream.signal]),
    );
  }

  /** @param {Partial<Filter>} change */
  function choose(change) {
    Object.assign(filter, change);
    saveFilter(filter, session);
    rows = ROWS_AT_ONCE;
    if ("namespace" in change) listen();
    draw();
  }

  document.title = "Rollouts · Sluice";
  const heading = html("header", { class: "fleet-header" }, html("h1", {}, "Rollouts"), loading);
  page.append(heading, tiles, toolbar(filter, choose, leaving), namespaces, list);
  onClick(tiles, "data-phase", (phase) => choose({ phase }));
  onClick(list, "data-more", () => {
    rows += ROWS_AT_ONCE;
    draw();
  });
  everySecond(draw, leaving);
  leaving.addEventListener("abort", () => (left = { address: fleetAddress(), rows, scroll: scrollY }));
  render(
    namespaces,
    session.namespaces?.map((value) => html("option", { value })),
  );
  listen();
  draw();
  scrollTo(0, place.scroll);
}

/**
 * @param {Filter} filter
 * @param {(change: Partial<Filter>) => void} choose
 * @param {AbortSignal} leaving
 */
function toolbar(filter, choose, leaving) {
  const field = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  const search = html("input", {
    ...field,
    id: "search",
    type: "search",
    value: filter.search,
    placeholder: "Search",
    "aria-label": "Search",
    "aria-keyshortcuts": "/",
  });
  const namespace = html("input", {
    ...field,
    id: "namespace",
    list: "namespaces",
    value: filter.namespace,
    placeholder: "All namespaces",
    "aria-label": "Namespace",
  });
  const options = Object.entries({ "": { label: "All strategies" }, ...STRATEGY_FILTERS }).map(
    ([value, { label }]) => html("option", { value, selected: value === filter.strategy }, label),
  );
  const strategy = html("select", { id: "strategy", "aria-label": "Strategy" }, options);

  search.addEventListener("input", () => choose({ search: search.value }));
  namespace.addEventListener("change", () => choose({ namespace: namespace.value.trim().toLowerCase() }));
  strategy.addEventListener("change", () => choose({ strategy: strategy.value }));
  const onKey = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    search.select();
  };
  document.addEventListener("keydown", onKey, { signal: leaving });
  return html("div", { class: "toolbar", role: "search" }, search, namespace, strategy);
}

function suggestions() {
  const names = [...new Set(store.sorted.map((it) => it.namespace))].sort();
  return names.map((value) => html("option", { value }));
}

/**
 * @param {Tile} phase
 * @param {Summary[]} found
 * @param {Filter} filter
 */
function tile(phase, found, filter) {
  const number = found.filter((it) => isIn(it, phase)).length;
  const tone = phase && number > 0 ? TONES[phase] : "neutral";
  return html(
    "button",
    {
      type: "button",
      class: `tile ${tone}`,
      "data-phase": phase,
      "aria-pressed": `${phase === filter.phase}`,
    },
    html("span", { class: phase ? "dotted" : null }, phase || "All"),
    html("strong", {}, store.isComplete || store.sorted.length > 0 ? number.toLocaleString("en") : "–"),
  );
}

/**
 * @param {Summary[]} chosen
 * @param {number} rows
 */
function listing(chosen, rows) {
  if (chosen.length === 0) {
    if (!store.isComplete) return absence("Loading…");
    if (store.sorted.length > 0) return absence("No Rollout matches", "Change the search or the filters.");
    const place = store.namespace ? `the namespace ${store.namespace}` : "the cluster";
    return absence("No Rollouts", `There are none in ${place}. New ones appear here by themselves.`);
  }
  const hasMore = chosen.length > rows;
  const tally = `${hasMore ? `${rows} of ` : ""}${count(chosen.length, "Rollout")}`;
  return [
    table(chosen.slice(0, rows)),
    html(
      "footer",
      {},
      html("span", { id: "tally" }, tally),
      hasMore && html("button", { type: "button", "data-more": true }, "Show more"),
    ),
  ];
}

/**
 * @param {Refusal} refusal
 * @param {Filter} filter
 */
function refused(refusal, filter) {
  const isForbidden = refusal.status === 403;
  return absence(
    isForbidden ? "You may not list these Rollouts" : "Rollouts cannot be listed",
    sentence(refusal.message),
    isForbidden && !filter.namespace && "If you have rights in one namespace, enter it above.",
  );
}
