// What several views are made of.

const note = (text) => html("p.note", text);
const card = (title, remark, ...content) =>
  html("section.card", html("h3", title), remark && note(remark), content);
const heading = (kind, title, ...facts) =>
  html(
    "div.heading",
    html("small", kind),
    html("h2", { tabindex: -1 }, title),
    note(facts.filter(Boolean).join(" · ")),
  );
const notFound = (what) => heading("", "Not found", `This report has no such ${what}.`);

function badge(item) {
  const word = item.is_filler ? "filler" : item.trend;
  return word && html(`span.badge.${word}`, word);
}

/** An item is a theme or a topic. */
function itemLink(item, pattern) {
  return html(
    "a.topic.hued",
    { href: item.href, title: item.label, style: item.colour },
    marked(item.label, pattern),
  );
}

function groupLink(group, text = group.name) {
  return html("a.name", { href: group.href, title: group.name }, html("bdi", text || "(no name)"));
}

/** Rows of a label, a bar and a figure. `behind` is an optional paler bar. */
function bars(rows, step = 10) {
  const top = largest(rows.slice(0, step).map((row) => row.behind ?? row.value)) || 1;
  const bar = (selector, value) => html(selector, { style: { width: width(Math.min(1, value / top)) } });
  const render = ({ label, value, behind, figure, colour }) =>
    html(
      colour ? "li.hued" : "li",
      { style: colour ?? {} },
      label,
      html("span.bar", behind && bar("i.behind", behind), bar("i", value)),
      html("span.figure", figure),
    );
  return paged(html("ul.bars"), rows, render, step);
}

function postCard(post, pattern) {
  const lines = post.text.split("\n").filter((line) => line.trim());
  const text = html("p", { dir: "auto" }, marked(lines.join("\n"), pattern));
  const isLong = post.text.length > 600 || lines.length > 6;
  const expand = isLong && html("button.more", { type: "button" }, "Show all");
  if (expand) {
    text.classList.add("clipped");
    expand.addEventListener("click", () => (text.classList.remove("clipped"), expand.remove()));
  }
  const source = html(
    "div.source",
    post.author && groupLink(post.author),
    post.section.name && groupLink(post.section),
    post.time && html("time", post.time.slice(0, 10)),
    !post.as_written && html("i", "tokens only"),
    post.theme && itemLink(post.theme),
  );
  return html("article.post", source, text, expand);
}

function postsCard(title, remark, shown, pattern) {
  return (
    shown.length &&
    card(
      title,
      remark,
      paged(html("div"), shown, (post) => postCard(post, pattern), 5),
    )
  );
}

/** A list beside the details of its chosen item. Tab stops only at that one, and arrows go through the rest. */
function browser(list, ...details) {
  const hint = "Up and down arrows go through the list";
  const aside = html("aside.card", { tabindex: -1, "aria-label": hint }, list);
  aside.addEventListener("keydown", (event) => {
    const links = [...aside.querySelectorAll("a.item")];
    const at = links.indexOf(event.target);
    const next = links[{ ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: links.length - 1 }[event.key]];
    if (!next) return;
    event.preventDefault();
    next.focus();
  });
  return html("div.browser", aside, html("div.details", details));
}

function listItem(href, isChosen, colour, ...content) {
  return html(
    colour ? "a.item.hued" : "a.item",
    { href, "aria-current": isChosen ? "true" : null, tabindex: isChosen ? 0 : -1, style: colour ?? {} },
    content,
  );
}

/** A list of themes or topics, beside the chosen one's details. */
function itemBrowser(items, chosen, details) {
  const row = (item) =>
    listItem(
      item.href,
      item === chosen,
      item.colour,
      html("span.topic", item.label),
      badge(item),
      html("span.figure", percent(item.share)),
    );
  return browser(items.map(row), html("div.hued", { style: chosen.colour }, details));
}

/** A theme or a topic with its course over time, and a figure. */
function itemRow(item, figure, pattern) {
  return html(
    "li.hued",
    { style: item.colour },
    itemLink(item, pattern),
    sparkline(item) ?? html("span"),
    html("span.figure", figure),
  );
}

/** Who writes a theme or a topic, and where. A section counts without those under it. */
function sourceCards(item) {
  const own = new Map(item.sections.map(({ group, count }) => [group, count]));
  for (const { group, count } of item.sections) {
    if (group.parent) own.set(group.parent, own.get(group.parent) - count);
  }
  const homes = [...own].filter(([, count]) => count).map(([group, count]) => ({ group, count }));
  const total = sum(homes.map(({ count }) => count));
  const shortName = ({ name, parent, leaf }) =>
    parent === null ? "(top level)" : parent?.parent?.name ? `…/${parent.leaf}/${leaf}` : name;
  const sharesCard = (title, cells) => {
    const rows = descending(cells, ({ count }) => count).map(({ group, count }) => ({
      label: groupLink(group, shortName(group)),
      value: count,
      figure: percent(count / total),
    }));
    return rows.length && card(title, null, bars(rows, 6));
  };
  const cards = [sharesCard("Who writes it", item.authors), sections.length > 1 && sharesCard("Where", homes)];
  return cards.some(Boolean) && html("div", cards);
}

/** The course over time and the example posts of a theme or a topic. */
function courseAndExamples(item) {
  const course =
    summary.recent_from &&
    item.recent_share !== null &&
    `${percent(item.earlier_share)} before ${summary.recent_from}, and ${percent(item.recent_share)} since.`;
  const own = item.words.slice(0, 15).map(({ word }) => folded(word));
  return [
    periods.length > 1 &&
      card(`Share of the ${item.unit} by ${summary.period}`, course, columnChart(item.series, percent)),
    postsCard("Example posts", null, item.examples, own.length && wholeWords(own)),
  ];
}

/** When it was born, unless that is too early to tell from having always been there. */
const birth = (item) =>
  periods.findIndex(({ name }) => name === item.born) > periods.length / 4 && `born in ${item.born}`;

/** The topics with one of these trends, the largest change first. */
function trendCard(title, trends, step) {
  const change = (topic) => Math.abs(topic.recent_share - topic.earlier_share);
  const found = descending(
    topics.filter((topic) => trends.includes(topic.trend)),
    change,
  );
  const row = (topic) =>
    itemRow(topic, [
      trends.length > 1 && topic.trend === "new" && badge(topic),
      `${percent(topic.earlier_share)} → ${percent(topic.recent_share)}`,
    ]);
  if (!summary.recent_from) return card(title, "Too few periods to compare.");
  const remark = `Share of all words, before and since ${summary.recent_from}.`;
  return found.length
    ? card(title, remark, paged(html("ul.trends"), found, row, step))
    : card(title, "None stands out from chance.");
}

function activityCard() {
  const undated = summary.posts_in_no_period;
  const remark = undated && `Leaves out ${counted(undated, "post")} with no time, or one far from the rest.`;
  const chart = columnChart(
    periods.map((period) => period.posts),
    (count) => counted(count, "post"),
  );
  return summary.period !== "batch" && card(`Posts by ${summary.period}`, remark, chart);
}
