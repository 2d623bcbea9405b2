// What the user looks for. It lives in the address, so that it can be shared.

import { idOf } from "./store.js";

/** @import { Session, Summary } from "../types.js" */

/** @typedef {Record<"search" | "namespace" | "phase" | "strategy", string>} Filter Empty is any. */

let lastAddress = "#/";

/** The fleet page as the user left it. */
export const fleetAddress = () => lastAddress;

/**
 * @param {Session} session
 * @returns {Filter}
 */
export function readFilter(session) {
  const query = new URLSearchParams(location.hash.split("?")[1]);
  return {
    search: query.get("search") ?? "",
    namespace: query.get("namespace") ?? session.namespace ?? "",
    phase: query.get("phase") ?? "",
    strategy: query.get("strategy") ?? "",
  };
}

/**
 * @param {Filter} filter
 * @param {Session} session
 */
export function saveFilter(filter, session) {
  const usual = (/** @type {string} */ name) => (name === "namespace" && session.namespace) || "";
  const query = String(
    new URLSearchParams(Object.entries(filter).filter(([name, value]) => value !== usual(name))),
  );
  lastAddress = query ? `#/?${query}` : "#/";
  history.replaceState(null, "", lastAddress);
}

/**
 * By all but the phase, so that each phase can show its count. The server has chosen by namespace.
 *
 * @param {Summary[]} rollouts
 * @param {Filter} filter
 */
export function matching(rollouts, { search, strategy }) {
  const words = search.toLowerCase().match(/\S+/g) ?? [];
  return rollouts.filter(
    (rollout) =>
      (!strategy || rollout.strategy === strategy) &&
      words.every((word) => idOf(rollout).includes(word) || rollout.message.toLowerCase().includes(word)),
  );
}
