// Search: what holds all the words of the query, whatever their case, accents and quotes.

const [MISSED, PART, WHOLE_WORDS, EXACT] = [0, 1, 2, 3];
const QUOTES = /["“”„«»‘]|(?<![\p{L}\p{N}])'|'(?![\p{L}\p{N}])/gu;
const unquoted = (text) => folded(text).replace(QUOTES, " ").trim().split(/\s+/);

function searchView(query = "") {
  const terms = unquoted(query).filter(Boolean);
  const [pattern, whole] = [new RegExp(`(${anyOf(terms)})`, "u"), terms.map((term) => wholeWords([term]))];
  const grade = (text) => {
    if (!terms.length || !terms.every((term) => text.includes(term))) return MISSED;
    return whole.every((each) => each.test(text)) ? WHOLE_WORDS : PART;
  };
  const nameGrade = ({ name, leaf = name }) =>
    [name, leaf].some((text) => terms.length && `${unquoted(text)}` === `${terms}`) ? EXACT : grade(folded(name));
  const wordsGrade = ({ words }) => grade(folded(words.map(({ word }) => word).join(" ")));
  const postGrade = (post) => grade((post.folded ??= folded(post.text)));

  const bestWord = ({ words }) =>
    words.find(({ word }) => whole.some((each) => each.test(folded(word)))) ??
    words.find(({ word }) => pattern.test(folded(word)));
  const itemHit = (item) => {
    const { word, tokens } = bestWord(item);
    return itemRow(item, [html("bdi", marked(word, pattern)), tokens && ` ×${number(tokens)}`], pattern);
  };
  const groupHit = (group) =>
    html("li", groupLink(group, marked(group.name, pattern)), mixBar(group), signature(group));
  const list = (render) => (found) => paged(html("ul.trends.below"), found, render, 8);
  const quotes = (found) => paged(html("div"), found, (post) => postCard(post, pattern), 5);
  const density = (post) => (post.folded.split(pattern).length - 1) / (post.text.length + 300);

  /** A card of the items that match, by their grade and then by their weight. */
  const result = (title, items, gradeOf, weight, draw) => {
    const found = descending(descending(items.filter(gradeOf), weight), gradeOf);
    const best = found.length && gradeOf(found[0]);
    return best && { best, card: card(`${title} (${number(found.length)})`, null, draw(found)) };
  };
  const results = [
    result("Themes", themes, wordsGrade, (theme) => -theme.words.indexOf(bestWord(theme)), list(itemHit)),
    result("Topics", topics, wordsGrade, (topic) => !topic.is_filler * bestWord(topic).tokens, list(itemHit)),
    result("Authors", authors, nameGrade, (author) => author.posts, list(groupHit)),
    result("Sections", sections, nameGrade, (section) => section.posts, list(groupHit)),
    result("Posts", posts, postGrade, density, quotes),
  ].filter(Boolean);
  const scope =
    posts.length < summary.posts
      ? `the ${number(posts.length)} of ${counted(summary.posts, "post")} that this report quotes`
      : `all ${counted(posts.length, "post")}`;
  return [
    heading("Search", query, `Searched the top words of themes and topics, names, and ${scope}.`),
    results.length ? descending(results, ({ best }) => best).map(({ card }) => card) : card("Nothing found"),
  ];
}
