// The first page, and a theme in detail.

function overview() {
  const tile = (value, label, href) => html("a.card.tile", { href }, html("b", number(value)), label);
  const days = [...new Set([summary.first_day, summary.last_day])].join(" to ");
  const without = summary.posts - sum(themes.map((theme) => theme.posts));
  const rest = without ? ` Left out: ${counted(without, "post")} with no telling word.` : "";
  return [
    html(
      "div.tiles",
      tile(summary.posts, days ? `posts, ${days}` : "posts", "#time"),
      tile(summary.themes, "themes", "#themes"),
      tile(summary.topics, "topics", "#topics"),
      tile(summary.authors, "authors", "#authors"),
      tile(summary.sections, "sections", "#sections"),
    ),
    card("What is talked about", `Area is share of the posts; click a theme to read it.${rest}`, treemap(themes)),
    html("div.side-by-side", trendCard("New and rising topics", ["new", "rising"], 6), activityCard()),
  ];
}

function themesView(label) {
  const theme = label === undefined ? themes[0] : themes.find((theme) => theme.label === label);
  if (!theme) return notFound("theme");
  const words = theme.words.map(({ word }) => html("a", { href: address("search", word) }, html("bdi", word)));
  const rows = theme.topics.map((topic) => ({
    label: itemLink(topic),
    value: topic.share,
    figure: percent(topic.share),
    colour: topic.colour,
  }));
  return itemBrowser(themes, theme, [
    heading(
      [`Theme ${theme.theme}`, badge(theme)],
      theme.label,
      `${percent(theme.share)} of the posts`,
      counted(theme.posts, "post"),
      counted(theme.topics.length, "topic"),
      birth(theme),
    ),
    html(
      "div.side-by-side",
      html(
        "div",
        rows.length && card("Its topics", "Share of all words.", bars(rows, 8)),
        card("Words", "The most telling first.", html("p.words", words)),
      ),
      sourceCards(theme),
    ),
    courseAndExamples(theme),
  ]);
}
