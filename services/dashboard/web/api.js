// Requests, with the user's token. Addresses are relative, so a proxy may serve the page under any path.

/** @import { Act, Diff, Done, Key, Session } from "./types.js" */

// Kept in sessionStorage, not a cookie, so the browser never sends it unasked and forgets it when the tab closes.
const TOKEN = "sluice-token";

export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  /** @param {string} text */
  set: (text) => sessionStorage.setItem(TOKEN, text),
  forget: () => sessionStorage.removeItem(TOKEN),
};

// The token of `sluice dashboard`. All tabs share it, and it is worth nothing once that process has ended.
const LOCAL_TOKEN = "sluice-local-token";

/** Moves that token out of the address, so that a link which is shared does not hold it. */
export function keepLocalToken() {
  const given = new URLSearchParams(location.search).get("token");
  if (given === null) return;
  if (/^[0-9a-f]{32}$/.test(given)) localStorage.setItem(LOCAL_TOKEN, given);
  history.replaceState(null, "", location.pathname + location.hash);
}

/** An answer with an error status, from the dashboard or from a proxy in front of it. */
export class Refusal extends Error {
  /**
   * @param {Response} response
   * @param {string} message
   */
  constructor(response, message) {
    super(message);
    this.status = response.status;
    /** A proxy may answer 404 or 403 while the dashboard is away, which says nothing about the Rollouts. */
    this.isFromProxy = !response.headers.has("Sluice-Failure");
    this.wantsToken = response.status === 401 && response.headers.has("WWW-Authenticate");
  }
}

/**
 * @param {string} path
 * @param {RequestInit} options
 */
export async function request(path, options = {}) {
  const headers = new Headers(options.headers);
  if (token.get()) headers.set("Authorization", `Bearer ${token.get()}`);
  const localToken = localStorage.getItem(LOCAL_TOKEN);
  if (localToken) headers.set("Sluice-Token", localToken);
  const response = await fetch(`api/${path}`, { ...options, headers });
  if (response.ok) return response;
  const body = response.headers.has("Sluice-Failure") ? await response.json().catch(() => null) : null;
  throw new Refusal(response, body?.message ?? `the server answered ${response.status}`);
}

/**
 * @param {AbortSignal} [signal]
 * @returns {Promise<Session>}
 */
export async function session(signal) {
  return (await request("session", { signal })).json();
}

/**
 * @param {Key} rollout
 * @param {Act} act
 * @param {string} reason Empty for none.
 * @returns {Promise<Done>}
 */
export async function carryOut(rollout, act, reason) {
  const options = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ ...act, reason: reason || null }),
  };
  return (await request(`${pathOf(rollout)}/acts`, options)).json();
}

/**
 * @param {Key} rollout
 * @param {string} from
 * @param {string} to
 * @returns {Promise<Diff>}
 */
export async function diff(rollout, from, to) {
  return (await request(`${pathOf(rollout)}/diff?${new URLSearchParams({ from, to })}`)).json();
}

/**
 * A Rollout's path, both in the API and in the page's address.
 *
 * @param {Key} rollout
 */
export function pathOf({ namespace, name }) {
  return `rollouts/${encodeURIComponent(namespace)}/${encodeURIComponent(name)}`;
}

/** @param {unknown} error */
export function explain(error) {
  return error instanceof Refusal ? error.message : "the dashboard's server does not answer";
}
