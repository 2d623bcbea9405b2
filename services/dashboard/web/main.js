// Finds out who the user is, and then shows the page that the address names.

import * as api from "./api.js";
import { byId, html } from "./dom.js";
import { showFleet } from "./fleet/page.js";
import { absence, sentence } from "./parts.js";
import { showRelease } from "./release/page.js";
import { showSession } from "./shell.js";
import { signIn } from "./sign-in.js";
import { startTheme } from "./theme.js";

/** @import { Session } from "./types.js" */

const page = byId("page");
let visit = new AbortController();

/** @param {Session} session */
function navigate(session) {
  visit.abort();
  visit = new AbortController();
  const [, namespace, name] = /^#\/rollouts\/([^/?]+)\/([^/?]+)$/.exec(location.hash) ?? [];
  const content = html("div");
  page.replaceChildren(content);
  if (namespace && name) showRelease(content, { namespace, name }, visit.signal);
  else showFleet(content, session, visit.signal);
  scrollTo(0, 0);
  page.focus({ preventScroll: true });
}

/** @param {unknown} error */
function showFailure(error) {
  const again = html("button", { type: "button" }, "Try again");
  again.addEventListener("click", () => location.reload());
  const isRefused = error instanceof api.Refusal && error.status === 401;
  const title = isRefused ? "Access is refused" : "The cluster cannot be reached";
  page.replaceChildren(absence(title, sentence(api.explain(error)), again));
  return null;
}

api.keepLocalToken();
startTheme();
const session = await api
  .session()
  .catch((error) => (error instanceof api.Refusal && error.wantsToken ? signIn(page) : showFailure(error)));
if (session) {
  showSession(session);
  addEventListener("hashchange", () => navigate(session));
  navigate(session);
}
