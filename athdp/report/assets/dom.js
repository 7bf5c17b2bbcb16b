// Building elements. Strings always become text nodes, so nothing learned is ever parsed as markup.

/** `properties` are attributes, but for `style`, which holds CSS properties. Empty children are skipped. */
function filled(node, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (name === "style") Object.entries(value).forEach((pair) => node.style.setProperty(...pair));
    else if (value != null) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

/** An element from "tag.class.class", optional properties, and children. */
function html(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  return filled(node, children[0]?.constructor === Object ? children.shift() : {}, children);
}

function svg(tag, properties, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);
}

const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const width = (share) => `${100 * share}%`;
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);
const sum = (values) => values.reduce((total, value) => total + value, 0);

function descending(items, key) {
  const keyed = items.map((item) => [key(item), item]);
  return keyed.sort(([a], [b]) => b - a).map(([, item]) => item);
}

function percent(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  return `${(100 * share).toFixed(share && share < 0.0995 ? 1 : 0)}%`;
}

const PLAIN = new Map(Object.entries({ ø: "o", ł: "l", đ: "d", ı: "i", ς: "σ", "’": "'" }));

/** Composed text in lower case and without accents. Each character stays in its place. */
function folded(text) {
  const fold = (character) => {
    const plain = character.toLowerCase().normalize("NFD").replace(/[\u0300-\u036f]/g, "");
    return plain.length === 1 ? (PLAIN.get(plain) ?? plain) : character;
  };
  return text.normalize().replace(/[^\0-\x7f]/g, fold).toLowerCase();
}

/** `text` with highlights where a pattern of one group matches it folded. */
function marked(text, pattern) {
  if (!pattern) return text;
  const composed = text.normalize();
  let end = 0;
  return folded(text)
    .split(pattern)
    .map(({ length }, i) => {
      const piece = composed.slice(end, (end += length));
      return i % 2 ? html("mark", piece) : piece;
    });
}

// A letter or digit that would make a match part of a longer word. Some scripts put no spaces between words.
const JOINED = "(?![\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Thai}])[\\p{L}\\p{N}]";
const wholeWords = (words) => new RegExp(`(?<!${JOINED})(${anyOf(words)})(?!${JOINED})`, "u");

function anyOf(words) {
  return descending(words, (word) => word.length)
    .map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"))
    .join("|");
}

/** The first `step` items, and a button that adds more. */
function paged(list, items, render, step) {
  const more = html("button.more", { type: "button" });
  let shown = 0;
  const extend = () => {
    list.append(...items.slice(shown, shown + step).map(render));
    shown += step;
    more.textContent = `Show more (${number(items.length - shown)} left)`;
    more.hidden = shown >= items.length;
    step *= 2;
  };
  more.addEventListener("click", extend);
  extend();
  return [list, more];
}
