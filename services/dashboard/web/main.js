// Finds out who the user is, and then shows the page that the address names.

import * as api from "./api.js";
import { byId, html } from "./dom.js";
import { showFleet } from "./fleet/page.js";
import { absence, sentence } from "./parts.js";
import { showRelease } from "./release/page.js";
import { showConnection, showSession } from "./shell.js";
import { signIn } from "./sign-in.js";
import { startTheme } from "./theme.js";

/** @import { Session } from "./types.js" */

const RETRY_MILLISECONDS = 2000;
const SESSION_TIMEOUT = 20_000;

const page = byId("page");
let visit = new AbortController();

/** @param {Session} session */
function navigate(session) {
  visit.abort();
  visit = new AbortController();
  const [, namespace, name] = /^#\/rollouts\/([^/?]+)\/([^/?]+)$/.exec(location.hash) ?? [];
  const content = html("div");
  page.replaceChildren(content);
  scrollTo(0, 0);
  if (namespace && name) showRelease(content, { namespace, name }, visit.signal);
  else showFleet(content, session, visit.signal);
  page.focus({ preventScroll: true });
}

/**
 * Keeps trying through an outage.
 *
 * @returns {Promise<Session | null>} `null` if access is refused.
 */
async function openSession() {
  for (;;) {
    try {
      return await api.session(AbortSignal.timeout(SESSION_TIMEOUT));
    } catch (error) {
      if (error instanceof api.Refusal && error.wantsToken) {
        showConnection("idle");
        return signIn(page);
      }
      if (error instanceof api.Refusal && error.status === 401) {
        const again = html("button", { type: "button" }, "Try again");
        again.addEventListener("click", () => location.reload());
        showConnection("idle");
        page.replaceChildren(absence("Access is refused", sentence(error.message), again));
        return null;
      }
      showConnection("lost", api.explain(error));
      page.replaceChildren(
        absence("The cluster cannot be reached", "This page opens by itself once it can."),
      );
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
  }
}

api.keepLocalToken();
startTheme();
// The list restores its own scroll position, once it has drawn its rows.
history.scrollRestoration = "manual";
const session = await openSession();
if (session) {
  showSession(session);
  addEventListener("hashchange", () => navigate(session));
  navigate(session);
}
