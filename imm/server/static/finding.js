// Finding held messages, to take one back whoever taught it.

import { call } from "./client.js";
import { alarm, byId, counted, element } from "./dom.js";
import { Entry } from "./entry.js";

const MOST_MATCHES = 20;
const [sought, summary, list] = ["sought", "found", "matches"].map(byId);
const codePoints = (text) => Array.from(text).length;
// Bytes that are not UTF-8 come as numbers, and are shown a character each.
const asText = (text) => (Array.isArray(text) ? text.map((byte) => String.fromCharCode(byte)).join("") : text);
let latest = 0;

// The list changes only when asked, never under a click that is on its way.
async function find() {
  const [text, turn] = [sought.value, ++latest];
  const { said, matches = [] } = text.trim() ? await search(text) : { said: "" };
  if (turn !== latest) return;
  summary.replaceChildren(said);
  const firsts = matches.filter((match, at) => match.id !== matches[at - 1]?.id);
  list.replaceChildren(...firsts.map(entry));
}

async function search(text) {
  try {
    const { count, matches } = await call("search", { text, k: MOST_MATCHES });
    const shown = count > matches.length ? ", the newest below" : "";
    return { said: count ? `Found ${counted(count, "time")}${shown}.` : "No message holds this.", matches };
  } catch (error) {
    return { said: alarm(error.message) };
  }
}

function entry(match) {
  const [before, text, after] = [match.before, match.text, match.after].map(asText);
  const opening = match.start > codePoints(before) ? "…" : "";
  const closing = match.end + codePoints(after) < match.length ? "…" : "";
  const content = [opening + before, element("mark", {}, text), after + closing];
  const made = new Entry(content, () => unlearn(match.id, before + text + after));
  if (match.author !== null) made.say(`by ${match.author}`);
  return made.node;
}

// By now the id may name another text: the message may be edited, or another model served here.
async function unlearn(id, excerpt) {
  const held = await call("text", { id });
  return asText(held.text).includes(excerpt) ? (await call("forget", { id })).forgotten : 0;
}

sought.addEventListener("input", find);
sought.form.addEventListener("submit", (event) => {
  event.preventDefault();
  find();
});
