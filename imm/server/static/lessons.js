// What this tab has taught, kept across reloads.
//
// A message's id is its lesson's random key and a mark made of its text. So no other model has such an id, and a
// line that is sent again replaces itself, whatever has been edited around it.

const LABEL_LENGTH = 80;

export const lessons = new Set(JSON.parse(sessionStorage.getItem("lessons")));

export const idOf = (lesson, mark) => `playground-${lesson.key}-${mark}`;

export function save() {
  try {
    sessionStorage.setItem("lessons", JSON.stringify([...lessons]));
  } catch {
    sessionStorage.removeItem("lessons"); // too much for the browser to keep, so they last until a reload
  }
}

// Equal lines are told apart by their number.
export function marksOf(lines) {
  const repeats = new Map();
  return lines.map((line) => {
    let hash = 0x811c9dc5; // FNV-1a
    for (const character of line) hash = Math.imul(hash ^ character.codePointAt(0), 0x01000193) >>> 0;
    repeats.set(hash, (repeats.get(hash) ?? 0) + 1);
    return `${hash.toString(36)}-${repeats.get(hash)}`;
  });
}

// The lesson that these lines belong to: an unfinished one that has some of them, or else a new one.
export function lessonFor(lines, marks) {
  const given = new Set(marks);
  const isRetried = (lesson) => !lesson.learned && lesson.marks.some((mark) => given.has(mark));
  const lesson = [...lessons].findLast(isRetried) ?? newLesson(lines[0]);
  lesson.marks = [...new Set([...lesson.marks, ...marks])];
  lessons.add(lesson);
  save();
  return lesson;
}

function newLesson(line) {
  const key = crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
  return { key, label: shortened(line), marks: [], learned: 0 };
}

export function shortened(line) {
  const characters = Array.from(line.trim());
  return characters.slice(0, LABEL_LENGTH).join("") + (characters.length > LABEL_LENGTH ? "…" : "");
}
