// The tables, linked into objects. Names are looked up in Maps, where "__proto__" is a name like any other.

const data = JSON.parse(document.getElementById("data").textContent);
const summary = data.summary;

function records({ columns, rows }) {
  return rows.map((row) => Object.fromEntries(columns.map((column, i) => [column, row[i]])));
}

const byKey = (items, key) => new Map(items.map((item) => [item[key], item]));
const [themes, topics, posts, sections, authors, periods] = [
  "themes",
  "topics",
  "posts",
  "sections",
  "authors",
  "periods",
].map((name) => records(data[name]));
const [themeById, topicById] = [byKey(themes, "theme"), byKey(topics, "topic")];

/** Addresses hold names, which outlast a new report as positions do not. JSON spells out lone surrogates. */
const address = (view, name) => `#${view}/${encodeURIComponent(JSON.stringify(name).slice(1, -1))}`;

/** Give each group its `themes` or `topics` as cells of a mix, and each of those its cells by group. */
function linkMixes(groups, kind, part, byId) {
  const mixes = new Map(data[`${kind}_${part}`]);
  for (const item of byId.values()) item[`${kind}s`] = [];
  for (const group of groups) {
    const rows = mixes.get(group.name) ?? [];
    const total = sum(rows.map(([, count]) => count));
    group[part] = rows.map(([id, count]) => ({ group, item: byId.get(id), count, share: count / total }));
    for (const cell of group[part]) cell.item[`${kind}s`].push(cell);
  }
}

for (const [kind, groups] of Object.entries({ section: sections, author: authors, period: periods })) {
  groups.forEach((group, index) =>
    Object.assign(group, { name: group[kind], index, href: address(`${kind}s`, group[kind]), quoted: [] }),
  );
  linkMixes(groups, kind, "themes", themeById);
  linkMixes(groups, kind, "topics", topicById);
}

const [sectionByName, authorByName] = [byKey(sections, "name"), byKey(authors, "name")];
const firstRecent = periods.findIndex((period) => period.name === summary.recent_from);

for (const section of sections) {
  const cut = section.name.lastIndexOf("/");
  section.children = [];
  section.leaf = section.name.slice(cut + 1) || "All sections";
  section.parent = section.name ? sectionByName.get(section.name.slice(0, Math.max(cut, 0))) : null;
  section.parent?.children.push(section);
}

for (const post of posts) {
  post.theme = themeById.get(post.theme);
  post.author = authorByName.get(post.author);
  post.section = sectionByName.get(post.section);
  post.author?.quoted.push(post);
  for (let section = post.section; section; section = section.parent) section.quoted.push(post);
}

const postById = byKey(posts, "post");

/** What themes and topics both have. */
function complete(items, key, words, examples) {
  const [wordsOf, examplesOf] = [new Map(words), new Map(examples)];
  for (const item of items) {
    item.label ||= "(no words)";
    item.words = (wordsOf.get(item[key]) ?? []).map(([word, tokens, all]) => ({ word: `${word}`, tokens, all }));
    item.examples = (examplesOf.get(item[key]) ?? []).map(([id]) => postById.get(id));
    item.series = periods.map(() => 0);
    for (const { group, share } of item.periods) item.series[group.index] = share;
  }
}

complete(themes, "theme", data.theme_words, data.theme_examples);
complete(topics, "topic", data.topic_words, data.examples);
for (const theme of themes) {
  // Steps of the golden angle keep the hues of the heaviest themes apart.
  const colour = { "--hue": (255 + 137.5 * theme.theme) % 360 };
  Object.assign(theme, { href: address("themes", theme.label), colour, unit: "posts", topics: [] });
}
for (const topic of topics) {
  topic.theme = themeById.get(topic.theme);
  topic.theme?.topics.push(topic);
  const colour = topic.theme?.colour ?? { "--chroma": 0 };
  Object.assign(topic, { href: `#topics/${topic.topic}`, colour, unit: "words" });
}
