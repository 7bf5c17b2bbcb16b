// The address after "#" says what is shown, so links can be shared and the Back button works.

const views = new Map([
  ["overview", overview],
  ["themes", themesView],
  ["topics", topicsView],
  ["sections", sectionsView],
  ["authors", authorsView],
  ["time", timeView],
  ["search", searchView],
]);
const [view, search] = ["view", "search"].map((id) => document.getElementById(id));
// The latest entries of the history, each as it was left: unfolded, scrolled and focused.
const [visits, VISITS_KEPT] = [new Map(), 50];
let shown = null;

/** The view's name and its item: the reverse of `address`. What was typed by hand is taken as it is. */
function wanted() {
  const [, name, item] = location.hash.match(/^#?([^/]*)(?:\/(.*))?/s);
  if (!views.has(name)) return ["overview"];
  try {
    return [name, item && JSON.parse(`"${decodeURIComponent(item)}"`)];
  } catch {
    return [name, item];
  }
}

function content(name, item) {
  if (topics.length) return views.get(name)(item);
  return card("No topics yet", `The model holds ${counted(summary.posts, "post")}, and no words.`);
}

const listTop = () => view.querySelector("aside")?.scrollTop ?? 0;

function show() {
  const [[name, item], left] = [wanted(), shown];
  if (left) Object.assign(left, { top: scrollY, listTop: listTop(), focus: document.activeElement });
  const known = visits.get(history.state?.key);
  const isBack = known?.hash === location.hash;
  shown = isBack ? known : { name, hash: location.hash, node: html("div", content(name, item)) };
  if (!history.state) history.replaceState({ key: Math.random() }, "");
  visits.set(history.state.key, shown);
  if (visits.size > VISITS_KEPT) visits.delete(visits.keys().next().value);

  view.replaceChildren(shown.node);
  const tab = document.querySelector(`nav a[href="#${name}"]`);
  for (const each of document.querySelectorAll("nav a")) each.ariaCurrent = each === tab ? "page" : null;
  const about = view.querySelector("h2")?.textContent;
  document.title = [about, tab?.textContent ?? "Search", summary.title].filter(Boolean).join(" · ");
  const query = name === "search" ? (item ?? "") : "";
  if (search.value.trim() !== query) search.value = query;

  const [aside, chosen] = ["aside", "aside [aria-current]"].map((selector) => view.querySelector(selector));
  aside?.scrollTo(0, shown.listTop ?? (left?.name === name ? left.listTop : 0));
  if (!isBack) chosen?.scrollIntoView({ block: "nearest" });
  const focus = shown.focus ?? (left?.focus.closest("aside") ? chosen : view.querySelector("h2"));
  if (left && document.activeElement !== search) (focus ?? view).focus({ preventScroll: true });
  scrollTo(0, shown.top ?? (left ? 0 : (history.state.top ?? 0)));
}

/** A search is one entry of the history, however many keys it took. Emptied, it gives way to where it began. */
function searchAgain() {
  const [query, isSearch] = [search.value.trim(), shown.name === "search"];
  if (!query && !isSearch) return;
  const from = isSearch ? history.state.from : location.hash;
  const to = query ? address("search", query) : from || "#overview";
  history[isSearch ? "replaceState" : "pushState"]({ key: isSearch ? history.state.key : Math.random(), from }, "", to);
  show();
}

history.scrollRestoration = "manual";
document.getElementById("title").textContent = summary.title;
search.addEventListener("input", searchAgain);
addEventListener("hashchange", show);
addEventListener("beforeunload", () => history.replaceState({ ...history.state, top: scrollY }, ""));
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search) return;
  event.preventDefault();
  search.focus();
});
show();
