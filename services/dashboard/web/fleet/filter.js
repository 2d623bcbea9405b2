// What the user looks for. It lives in the address, so that it can be shared.

import { rowText } from "./table.js";

/** @import { Session, Strategy, Summary } from "../types.js" */

/** @typedef {Record<"search" | "namespace" | "phase" | "strategy", string>} Filter An empty value matches all. */

/** @type {Record<string, { label: string, strategies: Strategy[] }>} */
export const STRATEGY_FILTERS = {
  Canary: { label: "Canary", strategies: ["Canary", "RoutedCanary"] },
  RoutedCanary: { label: "Canary with a router", strategies: ["RoutedCanary"] },
  PlainCanary: { label: "Canary by pods", strategies: ["Canary"] },
  BlueGreen: { label: "Blue-green", strategies: ["BlueGreen"] },
};

let lastAddress = "#/";

/** The fleet page as the user left it. */
export const fleetAddress = () => lastAddress;

/** @param {Session} session */
const storageKey = ({ user }) => `sluice-namespace ${user}`;

/**
 * Kubernetes cannot tell every user which namespaces are theirs, so the browser remembers one that worked.
 *
 * @param {Session} session
 * @param {string} namespace
 */
export function rememberNamespace(session, namespace) {
  if (session.namespaces && namespace) localStorage.setItem(storageKey(session), namespace);
}

/** @param {Session} session */
function homeNamespace(session) {
  const own = session.namespaces && (localStorage.getItem(storageKey(session)) ?? session.namespaces[0]);
  return session.namespace ?? own ?? "";
}

/**
 * @param {Session} session
 * @returns {Filter}
 */
export function readFilter(session) {
  const query = new URLSearchParams(location.hash.split("?")[1]);
  return {
    search: query.get("search") ?? "",
    namespace: query.get("namespace") ?? homeNamespace(session),
    phase: query.get("phase") ?? "",
    strategy: query.get("strategy") ?? "",
  };
}

/**
 * @param {Filter} filter
 * @param {Session} session
 */
export function saveFilter(filter, session) {
  // A remembered namespace may change and is not the same for everyone, so the address always names it.
  const usual = (/** @type {string} */ name) => (name === "namespace" && session.namespace) || "";
  const query = String(
    new URLSearchParams(Object.entries(filter).filter(([name, value]) => value !== usual(name))),
  );
  lastAddress = query ? `#/?${query}` : "#/";
  history.replaceState(null, "", lastAddress);
}

/**
 * Leaves out the filter on state, so that each state can show its count. The server filters by namespace.
 *
 * @param {Summary[]} rollouts
 * @param {Filter} filter
 */
export function matching(rollouts, { search, strategy }) {
  const words = search.toLowerCase().match(/\S+/g) ?? [];
  return rollouts.filter(
    (rollout) =>
      (STRATEGY_FILTERS[strategy]?.strategies.includes(rollout.strategy) ?? true) &&
      words.every((word) => rowText(rollout).includes(word)),
  );
}

/**
 * @param {Summary} rollout
 * @param {string} state A state, `Stuck`, or empty for any.
 */
export function isIn(rollout, state) {
  return !state || (state === "Stuck" ? rollout.stuck : rollout.state === state);
}
