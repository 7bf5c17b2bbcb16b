import pytest
from support.browser import chromium, console_errors

from imm import InfiniteMarkovModel
from serving.served import eventually, following, serving

MARKUP = "<img/src=x/onerror=document.title='hit'>"


@pytest.fixture(scope="module")
def driver():
    with chromium() as driver:
        yield driver


class Page:
    def __init__(self, driver, url):
        self.driver = driver
        driver.get("about:blank")
        console_errors(driver)  # of the page before, whose server has gone
        driver.get(url)

    def __getitem__(self, selector):
        return eventually(lambda: self.driver.find_elements("css selector", selector))[0]

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(node => node.textContent)"
        return self.driver.execute_script(script, selector)

    def shows(self, selector, text):
        return eventually(lambda: text in "".join(self.texts(selector)[:1]))

    def is_self_contained(self, url):
        loaded = self.driver.execute_script(
            "return performance.getEntriesByType('resource').map(e => e.name)"
        )
        return all(name.startswith(url) for name in loaded) and not console_errors(self.driver)


def test_typing_and_generating(driver, server):
    page = Page(driver, server.url)
    driver.execute_script("arguments[0].value = '🙂 '", page["#typed"])  # two units in JavaScript
    page["#typed"].send_keys("See you la")
    page.shows("#after", "See you la")
    page["#typed"].send_keys("\t")
    page.shows("#after", "later")
    typed = page["#typed"].get_property("value")
    assert typed.startswith("🙂 See you later")
    assert page.texts("#bars .share")[0] == f"{server.lm.predict(typed)[0].probability:.1%}"
    page["#generate"].click()
    assert page["#generated [data-order]"].text
    assert page.texts("#generated .prompt") == [typed]
    assert page.is_self_contained(server.url)


def test_taught_text_stays_text_and_can_be_unlearned(driver, tmp_path):
    with serving(tmp_path, [], tokens="whitespace") as server:
        page = Page(driver, server.url)
        page["#lesson"].send_keys(f"{MARKUP}\n\n{MARKUP}")
        page["#teach"].click()
        page.shows("#suggestions button", MARKUP)
        page["#generate"].click()
        page.shows("#generated [data-order]", MARKUP)
        assert MARKUP in page.texts("#bars .token")
        assert page["#curve circle"]
        assert (driver.title, page.texts("main img")) == ("imm playground", [])
        page["#undo"].click()
        page.shows("#taught", "Forgot 2 messages.")
        assert server.stats()["messages"] == 0
        assert page.is_self_contained(server.url)


def test_the_playground_keeps_up_with_a_followed_file(driver, tmp_path):
    lm, path = InfiniteMarkovModel(), tmp_path / "notes.imm"
    lm.learn_many(["swordfish", "swordfish", "tea"])
    lm.save(path)
    with following(path) as server:
        page = Page(driver, server.url)
        eventually(lambda: "swordfish" in page.texts("#bars .token"))
        assert [lm.forget(id) for id in lm.ids()[:2]] == [1, 1]
        lm.save(path)
        eventually(lambda: sorted(page.texts("#bars .token")) == ["end", "tea"])
        page["#generate"].click()
        page.shows("#generated [data-order]", "tea")
        assert page.is_self_contained(server.url)


def test_the_playground_shows_an_error_that_ends_a_stream(driver, empty_server, monkeypatch):
    monkeypatch.setattr(empty_server.lm, "generate_stream", lambda **_: map(int, ["one"]))
    page = Page(driver, empty_server.url)
    page["#generate"].click()
    assert page.shows("body", "a fault in the server")


def test_the_playground_asks_for_the_token(driver, tmp_path):
    with serving(tmp_path, token="s%41cret", read_only=True) as server:
        page = Page(driver, server.url)
        page["#sign-in:not([hidden]) input"].send_keys("s%41cret\n")
        page.shows("#sizes", "12 messages")
        assert not page["#teach"].is_enabled()


def test_the_reference_can_try_an_endpoint(driver, server):
    page = Page(driver, f"{server.url}/docs")
    page["#predict button"].click()
    page.shows("#predict pre", '"token":"tomorrow"')
    assert page.texts("h2 code") == list(server.get("/openapi.json").json()["paths"])
    assert page.is_self_contained(server.url)
