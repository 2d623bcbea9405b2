// Asks for a Kubernetes token.

import { Refusal, explain, session, token } from "./api.js";
import { html, render } from "./dom.js";
import { sentence } from "./parts.js";

/** @import { Session } from "./types.js" */

const NOT_ACCEPTED = "Kubernetes does not accept that token. It may have expired.";

/**
 * @param {HTMLElement} page
 * @returns {Promise<Session>} Once a token is accepted.
 */
export function signIn(page) {
  const problem = html("p", { id: "problem", class: "problem", role: "alert" }, token.get() && NOT_ACCEPTED);
  const field = html("input", {
    id: "token",
    type: "password",
    required: true,
    autocomplete: "off",
    "aria-describedby": problem.id,
  });
  const form = html(
    "form",
    { class: "card sign-in" },
    html("h1", {}, "Sign in"),
    html(
      "p",
      {},
      "The dashboard has no rights of its own. You see and do what Kubernetes allows your token.",
    ),
    html("label", { for: field.id }, "Kubernetes token"),
    field,
    problem,
    html("button", { class: "primary" }, "Sign in"),
    html(
      "p",
      { class: "hint" },
      "Use your ID token, or one from ",
      html("code", {}, "kubectl create token ACCOUNT"),
      ". It is kept until you close this tab.",
    ),
  );
  token.forget();
  document.title = "Sign in · Sluice";
  page.replaceChildren(form);
  field.focus();

  return new Promise((resolve) => {
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      // A terminal breaks a long token into lines.
      const pasted = field.value.replace(/^\s*Bearer /i, "").replace(/\s/g, "");
      if (!/^[!-~]+$/.test(pasted)) return render(problem, "That is not a token. Paste it again.");
      token.set(pasted);
      try {
        resolve(await session());
      } catch (error) {
        token.forget();
        render(
          problem,
          error instanceof Refusal && error.wantsToken ? NOT_ACCEPTED : sentence(explain(error)),
        );
        field.select();
      }
    });
  });
}
