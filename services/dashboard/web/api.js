// Requests, with the user's token. Addresses are relative, so a proxy may serve the page under any path.

/** @import { Act, Done, Key, Session } from "./types.js" */

// Not a cookie: the browser sends it to nobody by itself, and forgets it with the tab.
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

/** The server answered, and said no. */
export class Refusal extends Error {
  /**
   * @param {Response} response
   * @param {string} message
   */
  constructor(response, message) {
    super(message);
    this.status = response.status;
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
  // A proxy's own errors are not JSON.
  const body = await response.json().catch(() => null);
  throw new Refusal(response, body?.message ?? `the server answered ${response.status}`);
}

/** @returns {Promise<Session>} */
export async function session() {
  return (await request("session")).json();
}

/**
 * @param {Key} rollout
 * @param {Act} act
 * @returns {Promise<Done>}
 */
export async function carryOut(rollout, act) {
  const options = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(act),
  };
  return (await request(`${pathOf(rollout)}/acts`, options)).json();
}

/**
 * In the API, and in the page's own address.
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
