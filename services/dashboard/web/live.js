// Keeps one stream of news open, and says so when it cannot.

import { Refusal, explain, request } from "./api.js";
import { showConnection } from "./shell.js";
import { setClock } from "./time.js";

/** @import { News } from "./types.js" */

/**
 * @typedef {object} Listener
 * @property {() => void} [opened] The stream is about to send everything again.
 * @property {(news: News) => void} told
 * @property {(refusal: Refusal) => void} refused There is no such thing, or the user may not see it.
 */

// In milliseconds. The server sends its clock every 5 s.
const LONGEST_SILENCE = 20_000;
const FIRST_RETRY = 500;
const LONGEST_RETRY = 10_000;

/**
 * Follows `path` until `leaving` aborts. A hidden tab closes its stream, because a browser opens only six
 * connections to a host and one must stay free for an abort.
 *
 * @param {string} path
 * @param {Listener} listener
 * @param {AbortSignal} leaving
 */
export function follow(path, listener, leaving) {
  let shown = new AbortController();
  const restart = () => {
    shown.abort();
    shown = new AbortController();
    if (!document.hidden) void keepListening(path, listener, AbortSignal.any([leaving, shown.signal]));
  };
  document.addEventListener("visibilitychange", restart, { signal: leaving });
  restart();
}

/**
 * @param {string} path
 * @param {Listener} listener
 * @param {AbortSignal} stop
 */
async function keepListening(path, listener, stop) {
  showConnection("connecting");
  for (let retry = FIRST_RETRY; !stop.aborted; retry = Math.min(2 * retry, LONGEST_RETRY)) {
    const start = performance.now();
    const ending = await listen(path, listener, stop).catch((/** @type {unknown} */ error) => {
      // Any other error is a bug in the page.
      if (!(error instanceof Refusal || error instanceof TypeError || error instanceof DOMException))
        reportError(error);
      return error;
    });
    if (stop.aborted) return;
    // The token has expired. Reloading shows the sign-in form.
    if (ending instanceof Refusal && ending.wantsToken) return location.reload();
    if (ending instanceof Refusal && !ending.isFromProxy && [400, 403, 404].includes(ending.status)) {
      showConnection("idle");
      listener.refused(ending);
    } else {
      showConnection("lost", typeof ending === "string" ? ending : explain(ending));
    }
    if (performance.now() - start > LONGEST_RETRY) retry = FIRST_RETRY;
    await new Promise((resolve) => setTimeout(resolve, retry));
  }
}

/**
 * @param {string} path
 * @param {Listener} listener
 * @param {AbortSignal} stop
 * @returns {Promise<string>} Why the stream has ended.
 */
async function listen(path, listener, stop) {
  const over = new AbortController();
  const expectNews = () => setTimeout(() => over.abort(), LONGEST_SILENCE);
  let timer = expectNews();
  try {
    // EventSource cannot send a token.
    const response = await request(path, { signal: AbortSignal.any([stop, over.signal]) });
    listener.opened?.();
    for await (const news of messages(response)) {
      if (stop.aborted) break;
      clearTimeout(timer);
      timer = expectNews();
      if (news.type === "failure") return news.message;
      if (news.type === "clock") {
        setClock(news.now);
      } else {
        showConnection("live");
        listener.told(news);
      }
    }
    return "the dashboard's server has closed the connection";
  } finally {
    clearTimeout(timer);
    over.abort();
  }
}

/**
 * @param {Response} response
 * @returns {AsyncGenerator<News>}
 */
async function* messages(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader?.read(); chunk?.value !== undefined; chunk = await reader?.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("data:")) yield JSON.parse(line.slice("data:".length));
    }
  }
}
