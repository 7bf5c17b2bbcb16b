"""The page in a real browser."""

from functools import cache

import pytest
from support.browser import chromium, console_errors, firefox

from athdp import Simulation
from athdp.report import Report
from streams import Post
from topics.report.forums import AWKWARD, AWKWARD_POSTS, LATE_THEME, awkward_model, dated_model, learned

TABS = ["overview", "themes", "topics", "sections", "authors", "time"]
TAB, ENTER, BACKSPACE, RIGHT, DOWN = "\ue004", "\ue007", "\ue003", "\ue014", "\ue015"  # WebDriver's keys
DEEP = "subversion/bindings/javahl/source/organisation/tigris/client/callbacks"


@cache
def crowded_model():
    """Many authors, deep sections, and words and names that are parts of others."""
    posts = [Post("start party cartridge", author=f"user{n}", section=DEEP) for n in range(120, 130)] * 3
    posts += [Post("Art, by José: a sound", author="user12", section="art")]
    posts += [Post("start party cartridge", author="José María de la Concepción")] * 30
    return learned(posts), posts


class Page:
    def __init__(self, driver, folder):
        self.driver, self.folder = driver, folder

    def open(self, model, address="", **options):
        """Under a new name each time, so that the browser loads it afresh."""
        (path,) = Report(model, **options).save(self.folder / f"{len(list(self.folder.iterdir()))}.html")
        self.driver.get(path.as_uri() + address)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def texts(self, selector):
        """WebDriver cannot carry a lone surrogate, so that comes as U+FFFD."""
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent.toWellFormed())"
        return self.run(script, selector)

    def click(self, selector):
        element = self.driver.find_element("css selector", selector)
        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.driver.switch_to.active_element.send_keys(key)
        self.settle()

    def back(self):
        self.driver.execute_async_script(
            "addEventListener('hashchange', () => arguments[0]()); history.back()"
        )

    def settle(self):
        self.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")

    def visit(self, address):
        script = "addEventListener('hashchange', () => arguments[1](), {once: true}); location = arguments[0]"
        self.driver.execute_async_script(script, address)

    def search(self, query):
        box = self.driver.find_element("id", "search")
        box.clear()
        box.send_keys(query)


@pytest.fixture(scope="module", params=[chromium, firefox])
def driver(request):
    with request.param() as driver:
        yield driver


@pytest.fixture
def page(driver, tmp_path):
    yield Page(driver, tmp_path)
    assert driver.name == "firefox" or console_errors(driver) == []
    assert driver.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_a_new_topic_leads_to_its_author_and_back(page):
    page.open(dated_model())
    assert page.texts(".tile b")[0] == "700"
    page.click(".trends li:has(.badge.new) a")
    (label,) = page.texts("h2")
    assert set(label.split()) < set(LATE_THEME.split())
    assert set(page.texts(".post mark")) >= set(LATE_THEME.split())
    assert len(page.texts(".columns i")) == 20
    page.click(".bars a[href^='#authors']")
    assert page.texts("h2") == ["potter"]
    assert label in page.texts(".bars .topic")
    page.back()
    assert page.texts("h2") == [label]


def test_the_section_tree_unfolds(page):
    page.open(dated_model())
    page.click("nav a[href='#sections']")
    assert "pottery" not in page.texts("aside bdi")
    page.click(".branch:has([title=indoors]) button")
    page.click("aside a:has([title='indoors/pottery'])")
    assert page.texts(".heading") == ["All sections / indoors / pottery34 posts · 1 author"]


def test_search_finds_topics_names_and_posts(page):
    page.open(dated_model())
    page.search("POTTER")
    assert [title.split()[0] for title in page.texts("h3")] == [
        "Authors",
        "Themes",
        "Topics",
        "Sections",
        "Posts",
    ]
    assert set(page.texts("mark")) == {"potter"}
    page.search("zzz")
    assert page.texts("h3") == ["Nothing found"]
    page.click("nav a[href='#time']")
    assert page.texts("h3")[0] == "Themes by week"


def test_markup_in_posts_names_and_sections_stays_text(page):
    model, title = awkward_model(), AWKWARD[0]
    page.open(model, originals=AWKWARD_POSTS, title=title, all_posts=True)
    addresses = [f"#{tab}" for tab in TABS] + [f"#topics/{topic.id}" for topic in model.topics()[:3]]
    for tab in "themes", "sections", "authors":
        page.visit(f"#{tab}")
        found = page.run("return [...document.querySelectorAll('aside a')].map(a => a.hash)")
        addresses += found[:4]
    for address in [*addresses, "#authors/%", "#sections/length", "#constructor"]:
        page.visit(address)
        assert page.texts("main img, main script, main bdi *, .post p b") == []
    for address, name in zip(found, model.authors(), strict=True):
        page.visit(address)
        assert page.texts("h2") == [name.replace("\ud800", "\ufffd")]
        assert page.texts(".post p")[0].startswith(name.replace("\ud800", "\ufffd"))
    for query in "<img", "(([*+?\\":
        page.search(query)
        assert set(page.texts("mark")) == {query}
    assert page.texts("h1") == [title]
    assert page.driver.title.endswith(title)


@pytest.mark.parametrize("posts", [[], ["the"], ["rye"], ["rye flour", "pawn rook", ""] * 20])
def test_every_tab_works_without_times_authors_or_words(page, posts):
    page.open(learned(posts))
    for tab in TABS:
        page.visit(f"#{tab}")
        (text,) = page.texts("main")
        assert text
        assert not any(word in text for word in ("NaN", "undefined", "null", "false", "[object"))


def test_the_report_opens_on_themes_which_open_into_topics(page):
    themes = dated_model().themes()
    page.open(dated_model())
    assert page.texts(".treemap b") == [theme.label for theme in themes]
    page.click(".treemap a")
    assert page.driver.title == f"{themes[0].label} · Themes · Forum topics"
    assert {"Its topics", "Who writes it", "Where", "Example posts"} < set(page.texts("h3"))
    page.click(".bars .topic")
    assert page.texts(".heading small") == [f"Topic {themes[0].topics[0]} in {themes[0].label}"]


def test_a_search_outlasts_a_reload_and_a_visit_to_a_result(page):
    page.open(dated_model(), "#time")
    page.search("rye oven")
    results = page.texts("main")
    page.click(".post a")
    page.back()
    assert page.texts("main") == results
    page.driver.refresh()
    assert (page.texts("main"), page.run("return search.value")) == (results, "rye oven")
    page.back()
    assert page.driver.title == "Over time · Forum topics"
    page.press("/", "r", BACKSPACE)
    assert page.driver.title == "Over time · Forum topics"


def test_a_link_leads_to_the_same_name_in_a_later_report_or_to_nothing(page):
    model = learned(Simulation().posts(60))
    page.open(model, "#authors")
    links = dict(
        page.run("return [...document.querySelectorAll('aside a')].map(a => [a.firstChild.title, a.hash])")
    )
    gone, kept = model.authors()[:2]
    model.forget(author=gone)
    page.open(model, links[kept])
    assert page.texts("h2") == [kept]
    for address in links[gone], "#sections/2", "#topics/99999", "#themes/0":
        page.visit(address)
        assert page.texts("h2") == ["Not found"]


def test_back_returns_to_the_same_place(page):
    page.open(dated_model(), "#sections")
    page.click(".card:has(.post) > .more")
    link = ".post:nth-child(12) a"
    top = page.run(
        "document.querySelector(arguments[0]).scrollIntoView({block: 'center'}); return scrollY", link
    )
    page.click(link)
    assert page.run("return scrollY") == 0 < top
    page.back()
    assert page.run("return [scrollY, document.activeElement.matches(arguments[0])]", link) == [top, True]


def test_where_counts_the_top_level(page):
    page.open(learned([Post("rye oven", section=section) for section in ("", "", "a/b", "")]), "#themes")
    assert page.texts(".bars li:has(.name)") == ["(top level)75%", "a/b25%"]


def test_search_puts_exact_and_whole_words_first(page):
    model, posts = crowded_model()
    page.open(model, originals=posts, all_posts=True)
    page.search("user12")
    assert page.texts(".trends .name")[:2] == ["user12", "user120"]
    for query in "art", '"sound"', "jose", "“JOSÉ”":
        page.search(query)
        assert page.texts(".post p")[0] == "Art, by José: a sound"
        assert "all 61 posts" in page.texts(".heading")[0]
    assert set(page.texts("mark")) == {"José", "josé"}
    page.open(model, "#search/zzz")
    assert "of 61 posts that this report quotes" in page.texts(".heading")[0]


def test_bars_are_as_long_as_the_figures_beside_them(page):
    page.open(dated_model(), "#sections/home")
    script = """return [...document.querySelectorAll('.card:last-child > .bars li')].map(row =>
        [row.querySelector('i').style.width, row.querySelector('.figure').textContent].map(parseFloat))"""
    rows = page.run(script)
    assert len(rows) > 2
    assert [width / 100 * rows[0][1] for width, _ in rows] == pytest.approx([it for _, it in rows], abs=0.11)


def test_the_keyboard_goes_through_a_list_by_arrows_and_leaves_it_by_one_tab(page):
    page.open(dated_model(), "#sections")
    page.run("document.querySelector('aside [aria-current]').focus()")
    page.press(DOWN, RIGHT, DOWN, ENTER)
    assert page.run("return document.activeElement.firstChild.title").count("/") == 1
    page.press(TAB)
    assert page.run("return Boolean(document.activeElement.closest('.details'))")


def test_a_phone_shows_every_name_and_date_whole(page):
    if page.driver.name == "firefox":
        pytest.skip("its windows cannot be made so narrow")
    phone = {"width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    clipped = """return [...document.querySelectorAll('.name, .topic, bdi, time, .axis, .axis *, .figure')]
        .filter(e => e.scrollWidth > e.clientWidth + 1 && e.clientWidth).map(e => e.textContent)"""
    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    try:
        for model, more in (dated_model(), "search/rye"), (crowded_model()[0], f"sections/{DEEP}"):
            page.open(model)
            for tab in *TABS, more:
                page.visit(f"#{tab}")
                assert page.run("return document.documentElement.scrollWidth") <= 375
                assert page.run(clipped) == []
    finally:
        page.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
