// What the server last said of itself. The page is drawn from that, so it recovers when the server does.

import { call, sentence } from "./client.js";
import { byId, element, show } from "./dom.js";

const POLL_MILLISECONDS = 1000;
const PATIENCE_MILLISECONDS = 10_000;
const listeners = [];
let latest = 0;
let seen = null;

export let stats = null;

// The listener is called whenever `stats` has changed, and when the server is back after a failure.
export const onChange = (listener) => listeners.push(listener);

// A request has failed, so let the listeners try again at the next sign of life.
export function retryLater() {
  seen = null;
}

export async function refresh() {
  const turn = ++latest;
  const answer = await call("stats", undefined, AbortSignal.timeout(PATIENCE_MILLISECONDS)).catch((error) => error);
  if (turn !== latest) return;
  const hasFailed = answer instanceof Error;
  const notices = hasFailed ? [answer.message] : noticesOf(answer);
  show(byId("notices"), notices.filter(Boolean).map((notice) => element("p", {}, notice)));
  const before = seen;
  seen = hasFailed ? null : JSON.stringify(answer);
  if (hasFailed || seen === before) return;
  stats = answer;
  for (const listener of listeners) listener();
}

function noticesOf({ trouble, source_ended, settings }) {
  return [
    trouble && `${sentence(trouble)} The server's log says why.`,
    source_ended && "The followed source has ended, so nothing more is learned from it.",
    typeof settings.tokens === "number" && "This model reads integer ids, not text. Try it on the API page.",
  ];
}

// What to say in place of an answer while the model knows nothing.
export function emptiness() {
  if (stats?.messages !== 0) return null;
  return stats.read_only ? "The model has learned nothing yet." : "The model is empty. Teach it something first.";
}

export async function poll() {
  if (!document.hidden || !stats) await refresh();
  setTimeout(poll, POLL_MILLISECONDS);
}
