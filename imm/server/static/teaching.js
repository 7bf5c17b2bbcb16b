// Teaching the model a lesson, and taking a lesson back.

import { call } from "./client.js";
import { alarm, byId, counted } from "./dom.js";
import { Entry } from "./entry.js";
import { idOf, lessonFor, lessons, marksOf, save } from "./lessons.js";

const BATCH_CHARACTERS = 40_000; // of JSON, which keeps a request brief and within the server's limits
const [box, button, list] = ["lesson", "teach", "lessons"].map(byId);
const entries = new Map();
const learned = (lesson) => `Learned ${counted(lesson.learned, "message")}.`;

function* batches(items) {
  for (let start = 0, end = 0; start < items.length; start = end) {
    for (let size = 0; end < items.length && size < BATCH_CHARACTERS; end++) size += JSON.stringify(items[end]).length;
    yield items.slice(start, end);
  }
}

async function inBatches(lesson, verb, items, send) {
  let done = 0;
  for (const batch of batches(items)) {
    const share = `${done.toLocaleString("en")} of ${counted(items.length, "message")}`;
    entries.get(lesson).sayProgress(`${verb}: ${share}`, done / items.length);
    await send(batch).catch((error) => {
      throw new Error(`${verb} stopped at ${share}. ${error.message}`);
    });
    done += batch.length;
  }
}

function entryOf(lesson) {
  if (!entries.has(lesson)) {
    entries.set(lesson, new Entry([lesson.label], () => unlearn(lesson)));
    list.prepend(entries.get(lesson).node);
  }
  return entries.get(lesson);
}

async function unlearn(lesson) {
  let count = 0;
  await inBatches(lesson, "Unlearning", lesson.marks.map((mark) => idOf(lesson, mark)), async (ids) => {
    count += (await call("forget_many", { ids })).forgotten;
  });
  if (count) lessons.delete(lesson);
  save();
  return count;
}

function learn(lines) {
  const marks = marksOf(lines);
  const lesson = lessonFor(lines, marks);
  const posts = lines.map((text, at) => ({ text, id: idOf(lesson, marks[at]) }));
  const entry = entryOf(lesson);
  list.scrollTop = entry.node.offsetTop;
  return entry.run(async () => {
    await inBatches(lesson, "Learning", posts, (messages) => call("learn_many", { messages }));
    lesson.learned = lines.length;
    save();
    return learned(lesson);
  });
}

// The text leaves the box at once, so that what is typed meanwhile is the next lesson. A failure puts it back.
button.addEventListener("click", async () => {
  const text = box.value;
  const lines = text.split("\n").filter((line) => line.trim());
  if (!lines.length) return box.focus();
  box.value = "";
  button.disabled = true;
  if (!(await learn(lines))) box.setRangeText(box.value ? `${text}\n` : text, 0, 0, box.value ? "preserve" : "end");
  button.disabled = false;
});

for (const lesson of lessons) {
  entryOf(lesson).say(lesson.learned ? learned(lesson) : alarm("Not finished. Teach it again, or unlearn it."));
}
