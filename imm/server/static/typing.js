// Suggestions for the word at the caret. One is only ever applied to the text that it was made for.

import { drawBars, drawInsteadOfBars } from "./bars.js";
import { aroundCaret, rewrite } from "./caret.js";
import { call } from "./client.js";
import { alarm, byId, element, show } from "./dom.js";
import { emptiness, onChange, retryLater } from "./state.js";

const COMPOSING = 229; // Safari's only sign that a key belongs to the input method
const [typed, list] = ["typed", "suggestions"].map(byId);
let latest = null; // the newest question: its place, and a promise of its answer
let offers = [];

function isAt({ before, after }) {
  const now = aroundCaret(typed);
  return before === now.before && after === now.after;
}

function suggest() {
  const question = (latest = aroundCaret(typed));
  list.ariaBusy = "true";
  question.answered = answer(question).then(({ completions = [], predictions, note }) => {
    if (question !== latest) return;
    offers = completions.map((completion) => offer(question, completion));
    show(list, offers.map(({ label }) => element("button", { dir: "auto" }, label)));
    list.ariaBusy = null;
    if (note) drawInsteadOfBars(note);
    else drawBars(question.before, predictions);
  });
}

async function answer({ before }) {
  if (emptiness()) return { note: emptiness() };
  try {
    const [{ completions }, { predictions }] = await Promise.all([
      call("complete", { typed: before, k: 5 }),
      call("predict", { context: before, k: 12, readable: true }),
    ]);
    return { completions, predictions };
  } catch (error) {
    retryLater();
    return { note: alarm(error.message) };
  }
}

// Where more text follows, a phrase is cut to its first word, which is kept apart from the next one.
function offer(place, { text, start }) {
  const kept = Array.from(place.before).slice(0, start).join("");
  const own = /^[^\n]*\S/.test(place.after) ? text.replace(/(?<=\S)\s.*/s, "") : text;
  const gap = /^[\p{L}\p{N}]/u.test(place.after) && /(^|\s)$/.test(place.before) ? " " : "";
  return { place, label: own.trim(), wanted: kept + own + gap };
}

function take(offer) {
  if (offer && isAt(offer.place)) rewrite(typed, offer.place.before, offer.wanted);
}

function follow() {
  if (latest && !isAt(latest)) suggest();
}

// A Tab that outruns the server waits for it.
async function takeFirst() {
  const question = latest;
  await question.answered;
  if (!isAt(question) || document.activeElement !== typed) return;
  if (question === latest) take(offers[0]);
  else await takeFirst();
}

onChange(suggest);
typed.addEventListener("input", follow);
document.addEventListener("selectionchange", follow);
list.addEventListener("click", ({ target }) => take(offers[[...list.children].indexOf(target)]));
typed.addEventListener("keydown", (event) => {
  const isTab = event.key === "Tab" && !event.shiftKey;
  if (event.isComposing || event.keyCode === COMPOSING) {
    if (isTab) event.preventDefault();
    return;
  }
  if (event.key === "Escape") byId("generate").focus();
  follow();
  if (isTab && (offers.length || list.ariaBusy)) {
    event.preventDefault();
    takeFirst();
  }
});
