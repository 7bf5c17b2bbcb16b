// Teaching the model a lesson, and taking a lesson back.

import { call } from "./client.js";
import { alarm, byId, counted } from "./dom.js";
import { Entry } from "./entry.js";
import { idOf, lessonFor, lessons, marksOf, save, shortened } from "./lessons.js";

const BATCH_CHARACTERS = 40_000; // of JSON, which keeps a request brief and within the server's limits
const [box, list] = ["lesson", "lessons"].map(byId);
const entries = new Map();
const learned = (lesson) => `Learned ${counted(lesson.learned, "message")}.`;
let queue = Promise.resolve();

// One change at a time, so that a lesson is never retried while it is being unlearned.
const inTurn = (change) => (queue = queue.then(change, change));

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
    entries.set(lesson, new Entry([lesson.label], () => inTurn(() => unlearn(lesson))));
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

// The server names a line that it refuses by its place in the request, which the user cannot see.
function sendMessages(messages) {
  return call("learn_many", { messages }).catch(({ message }) => {
    throw new Error(message.replace(/^Messages\.(\d+)\.text:/, (_, at) => `The line “${shortened(messages[at].text)}”`));
  });
}

function learn(lines) {
  const marks = marksOf(lines);
  const lesson = lessonFor(lines, marks);
  const posts = lines.map((text, at) => ({ text, id: idOf(lesson, marks[at]) }));
  const entry = entryOf(lesson);
  list.scrollTop = entry.node.offsetTop;
  return entry.run(async () => {
    await inBatches(lesson, "Learning", posts, sendMessages);
    lesson.learned = lines.length;
    save();
    return learned(lesson);
  });
}

// The text leaves the box at once, so that what is typed meanwhile is the next lesson. A failure puts it back.
byId("teach").addEventListener("click", async () => {
  const text = box.value;
  const lines = text.split("\n").filter((line) => line.trim());
  if (!lines.length) return box.focus();
  box.value = "";
  if (await inTurn(() => learn(lines))) return;
  if (box.value) box.setRangeText(`${text}\n`, 0, 0);
  else box.value = text;
});

for (const lesson of lessons) {
  entryOf(lesson).say(lesson.learned ? learned(lesson) : alarm("Not finished. Teach it again, or unlearn it."));
}
