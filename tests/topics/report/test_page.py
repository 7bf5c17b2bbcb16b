"""The page in a real browser."""

import pytest
from support.browser import chromium, console_errors

from athdp.report import Report
from topics.report.forums import AWKWARD, AWKWARD_POSTS, LATE_THEME, awkward_model, dated_model, learned

TABS = ["overview", "topics", "sections", "authors", "time"]


class Page:
    def __init__(self, driver, folder):
        self.driver, self.folder = driver, folder

    def open(self, model, **options):
        (path,) = Report(model, **options).save(self.folder / "report.html")
        self.driver.get(path.as_uri())

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def texts(self, selector):
        """WebDriver cannot carry a lone surrogate, so that comes as U+FFFD."""
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent.toWellFormed())"
        return self.run(script, selector)

    def click(self, selector):
        self.driver.find_element("css selector", selector).click()
        self.driver.execute_async_script("setTimeout(arguments[0])")  # after the hashchange event

    def visit(self, address):
        script = "addEventListener('hashchange', () => arguments[1](), {once: true}); location = arguments[0]"
        self.driver.execute_async_script(script, address)

    def search(self, query):
        box = self.driver.find_element("id", "search")
        box.clear()
        box.send_keys(query)


@pytest.fixture(scope="module")
def driver():
    with chromium() as driver:
        yield driver


@pytest.fixture
def page(driver, tmp_path):
    yield Page(driver, tmp_path)
    assert console_errors(driver) == []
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
    assert page.texts(".bars .topic")[0] == label
    page.driver.back()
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
    assert [title.split()[0] for title in page.texts("h3")] == ["Topics", "Authors", "Sections", "Posts"]
    assert set(page.texts("mark")) == {"potter"}
    page.search("zzz")
    assert page.texts("h3") == ["Nothing found"]
    page.click("nav a[href='#time']")
    assert page.texts("h3")[0] == "Topics by week"


def test_markup_in_posts_names_and_sections_stays_text(page):
    model, title = awkward_model(), AWKWARD[0]
    page.open(model, originals=AWKWARD_POSTS, title=title, all_posts=True)
    addresses = [f"#{tab}" for tab in TABS] + [f"#topics/{topic.id}" for topic in model.topics()]
    addresses += [f"#sections/{n}" for n in range(len(model.sections()))]
    for address in [*addresses, "#authors/__proto__", "#sections/length", "#constructor"]:
        page.visit(address)
        assert page.texts("main img, main script, main bdi *, .post p b") == []
    for number, name in enumerate(model.authors()):
        page.visit(f"#authors/{number}")
        assert page.texts("h2") == [name.replace("\ud800", "\ufffd")]
        assert page.texts(".post p")[0].startswith(name.replace("\ud800", "\ufffd"))
    for query in "<img", "(([*+?\\":
        page.search(query)
        assert set(page.texts("mark")) == {query}
    assert page.driver.title == page.texts("h1")[0] == title


@pytest.mark.parametrize("posts", [[], ["the"], ["rye"], ["rye flour", "pawn rook", ""] * 20])
def test_every_tab_works_without_times_authors_or_words(page, posts):
    page.open(learned(posts))
    for tab in TABS:
        page.visit(f"#{tab}")
        (text,) = page.texts("main")
        assert text
        assert not any(word in text for word in ("NaN", "undefined", "null", "false", "[object"))


def test_the_page_fits_a_phone(page):
    page.open(dated_model())
    phone = {"width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    try:
        for tab in TABS:
            page.visit(f"#{tab}")
            assert page.run("return document.documentElement.scrollWidth") <= 375
    finally:
        page.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
