// Sections and authors: groups of posts, each with a mix of themes and topics.

// The sections whose children are shown: at first, those with most of the posts.
const opened = new Set(sections.filter((section) => 2 * section.posts > summary.posts));

function groupItem(group, chosen, name) {
  const label = html("bdi", { title: group.name }, name || "(no name)");
  return listItem(
    group.href,
    group === chosen,
    null,
    label,
    mixBar(group),
    html("span.figure", number(group.posts)),
  );
}

const listLegend = (kind) =>
  html("div.item.legend", html("bdi", kind), html("span.mix", "theme mix"), html("span.figure", "posts"));

function sectionsView(name = "") {
  const chosen = sectionByName.get(name);
  if (!chosen) return notFound("section");
  const trail = [];
  for (let section = chosen; section; section = section.parent) trail.unshift(section);
  trail.forEach((section) => opened.add(section));
  const below = descending(chosen.children, (section) => section.posts).map((section) =>
    html("li", groupLink(section, section.leaf), mixBar(section), signature(section)),
  );
  return browser(
    [listLegend("section"), branch(sections[0], chosen)],
    heading(
      trail.length > 1
        ? trail.slice(0, -1).map((section) => [groupLink(section, section.leaf), " / "])
        : "Section",
      chosen.leaf,
      counted(chosen.posts, "post"),
      counted(chosen.authors, "author"),
      chosen.children.length && "with the sections under it",
    ),
    mixCards(chosen, "Theme mix"),
    below.length &&
      card(
        "Sections under it",
        "Each with its mix, and the topic that sets it apart.",
        paged(html("ul.trends.below"), below, (row) => row, 12),
      ),
    postsCard("Example posts", null, typicalFirst(chosen)),
  );
}

function branch(section, chosen) {
  const [children, toggle] = [
    html("div.children"),
    html("button.toggle", { type: "button", tabindex: -1, "aria-label": "Sections under it" }),
  ];
  const draw = () => {
    toggle.setAttribute("aria-expanded", opened.has(section));
    const shown = opened.has(section) ? descending(section.children, (child) => child.posts) : [];
    children.replaceChildren(...shown.map((child) => branch(child, chosen)));
  };
  toggle.addEventListener("click", () => (opened.delete(section) || opened.add(section), draw()));
  toggle.disabled = !section.children.length;
  draw();
  const item = groupItem(section, chosen, section.leaf);
  item.addEventListener("keydown", ({ key }) => {
    if (key === (opened.has(section) ? "ArrowLeft" : "ArrowRight")) toggle.click();
  });
  return html("div", html("div.branch", toggle, item), children);
}

function authorsView(name) {
  const busiest = descending(authors, (author) => author.posts);
  const chosen = name === undefined ? busiest[0] : authorByName.get(name);
  if (!chosen) return name === undefined ? card("Authors", "No post names its author.") : notFound("author");
  const item = (author) => groupItem(author, chosen, author.name);
  return browser(
    [listLegend("author"), paged(html("div"), busiest, item, 200 + busiest.indexOf(chosen))],
    heading(
      "Author",
      chosen.name,
      counted(chosen.posts, "post"),
      `${percent(chosen.tokens / summary.tokens)} of all words`,
    ),
    mixCards(chosen, "Interests"),
    postsCard("Example posts", null, typicalFirst(chosen)),
  );
}

/** Cells by their term of the divergence from the whole forum: large here, and larger than elsewhere. */
function distinctive(cells) {
  const above = cells.filter(({ item, share }) => !item.is_filler && share > 1.2 * item.share);
  return descending(above, ({ item, share }) => share * Math.log(share / item.share));
}

function signature(group) {
  const cell = distinctive(group.topics)[0] ?? group.themes[0];
  return cell ? itemLink(cell.item) : html("span");
}

function mixCards(group, title) {
  const row = ({ item }, value, format) => ({
    label: itemLink(item),
    value,
    figure: format(value),
    colour: item.colour,
  });
  const times = (ratio) => `${ratio < 10 ? ratio.toFixed(1) : number(Math.round(ratio))}×`;
  const apart = distinctive(group.topics)
    .slice(0, 10)
    .map((cell) => row(cell, cell.share / cell.item.share, times));
  return html(
    "div.side-by-side",
    card(title, "Share of the posts.", bars(group.themes.map((cell) => row(cell, cell.share, percent)))),
    apart.length &&
      card(
        "More than elsewhere",
        "A topic's share here, as a multiple of its share in the whole forum.",
        bars(descending(apart, ({ value }) => value)),
      ),
  );
}

/** The quoted posts, one of each theme before any second one, and the group's largest themes first. */
function typicalFirst(group) {
  const ranks = new Map(group.themes.map(({ item }, rank) => [item, rank]));
  const [seen, turns] = [new Map(), new Map()];
  for (const post of group.quoted) {
    seen.set(post.theme, (seen.get(post.theme) ?? 0) + 1);
    turns.set(post, seen.get(post.theme));
  }
  const rank = ({ theme }) => ranks.get(theme) ?? ranks.size;
  return [...group.quoted].sort((a, b) => turns.get(a) - turns.get(b) || rank(a) - rank(b));
}
