// What surrounds every page: who and where the user is, the connection's state, and notices.

import { token } from "./api.js";
import { byId, html, render } from "./dom.js";
import { sentence } from "./parts.js";
import { timeOfDay } from "./time.js";

/** @import { Session } from "./types.js" */

const CONNECTION = {
  idle: { text: "", tone: "neutral" },
  connecting: { text: "Connecting", tone: "neutral" },
  live: { text: "Live", tone: "good" },
  lost: { text: "Offline", tone: "warning" },
  outOfDate: { text: "Out of date", tone: "warning" },
};
const NOTICE_LASTS = 6000;

/** @type {number | null} */
let lostAt = null;
/** @type {keyof typeof CONNECTION} */
let connection = "idle";
let isOutOfDate = false;
let lossCause = "";
let noticeTimer = 0;

/** @param {Session} session */
export function showSession({ user, cluster }) {
  const account = /^system:serviceaccount:(.+):(.+)$/.exec(user);
  render(byId("cluster"), cluster);
  render(byId("user"), html("span", { title: user }, account ? `${account[1]}/${account[2]}` : user));
  byId("sign-out").hidden = !token.get();
  byId("sign-out").addEventListener("click", () => {
    token.forget();
    location.reload();
  });
}

/**
 * @param {"idle" | "connecting" | "live" | "lost"} state
 * @param {string} cause
 */
export function showConnection(state, cause = "") {
  // Each page connects anew, but an outage lasts until a connection succeeds.
  if (state === "connecting" && lostAt !== null) return;
  lostAt = state === "lost" ? (lostAt ?? Date.now()) : null;
  [connection, lossCause] = [state, cause];
  draw();
}

/** @param {boolean} isSo Whether the orchestrator of a Rollout on this page is down. */
export function showOutOfDate(isSo) {
  if (isSo === isOutOfDate) return;
  isOutOfDate = isSo;
  draw();
}

function draw() {
  const state = connection === "live" && isOutOfDate ? "outOfDate" : connection;
  document.body.dataset.connection = state;
  const { text, tone } = CONNECTION[state];
  render(byId("connection"), text && html("span", { class: `dotted ${tone}` }, text));
  render(
    byId("banner"),
    lostAt && [
      html("strong", {}, `Connection lost at ${timeOfDay(lostAt)}. `),
      `${sentence(lossCause)} What you see may be out of date. Trying again…`,
    ],
    state === "outOfDate" && [
      html("strong", {}, "sluice-orchestrator is down. "),
      "No release advances, and status is out of date.",
    ],
  );
}

/** @param {string} text */
export function notify(text) {
  render(byId("toast"), text);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => render(byId("toast")), NOTICE_LASTS);
}
