// All the topics, and one in detail.

function topicsView(id) {
  const listed = descending(topics, (topic) => !topic.is_filler);
  const topic = id === undefined ? listed[0] : topics.find((topic) => String(topic.topic) === id);
  if (!topic) return notFound("topic");
  const words = topic.words.map(({ word, tokens, all }) => ({
    label: html("bdi", { title: word }, word),
    value: tokens,
    behind: all,
    figure: number(tokens),
  }));
  return itemBrowser(listed, topic, [
    heading(
      [`Topic ${topic.topic}`, badge(topic), topic.theme && [" in ", itemLink(topic.theme)]],
      topic.label,
      `${percent(topic.share)} of all words`,
      `in ${counted(topic.posts, "post")}`,
      `rank ${topic.rank} of ${topics.length}`,
      topic.is_filler ? "posts on any subject use it alike, so it is in no theme" : birth(topic),
    ),
    html(
      "div.side-by-side",
      card("Words", "The most telling first. The pale bar is a word's count in all topics.", bars(words, 16)),
      sourceCards(topic),
    ),
    courseAndExamples(topic),
  ]);
}
