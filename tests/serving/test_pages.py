"""The playground and the reference, in one browser. Only the tests that restart a server have their own."""

import threading
from contextlib import contextmanager

import pytest
from support.browser import chromium

from imm import InfiniteMarkovModel
from serving.page import QUICK_TIMERS, Page
from serving.served import LINES, eventually, following, serving

webdriver = pytest.importorskip("selenium.webdriver")
Keys = webdriver.Keys
MARKUP = "<img/src=x/onerror=document.title='hit'>"
BOOK = [f"Line {number % 300} of a book, which takes two requests." for number in range(500)]
NEWEST = "#lessons li:first-child"


@pytest.fixture(scope="module")
def driver():
    with chromium() as driver:
        driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": QUICK_TIMERS})
        yield driver


@pytest.fixture
def visit(driver):
    """Opens a page, and leaves nothing of it to the next test."""
    yield lambda url: Page(driver, url)
    driver.execute_script("sessionStorage.clear()")
    driver.get("about:blank")


@pytest.fixture(scope="module")
def _pupil(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("pupil"), [], tokens="whitespace") as server:
        yield server


@pytest.fixture
def pupil(_pupil):
    """A server whose model is empty when a test begins."""
    _pupil.call("/forget_many", ids=_pupil.lm.ids())
    return _pupil


@contextmanager
def held(monkeypatch, owner, method):
    """Calls of the method wait until the block ends."""
    real, release = getattr(owner, method), threading.Event()

    def waiting(*given, **options):
        release.wait()
        return real(*given, **options)

    monkeypatch.setattr(owner, method, waiting)
    try:
        yield
    finally:
        release.set()


# Typing


def test_typing_and_generating(visit, server):
    page = visit(server.url)
    page.paste("#typed", "🙂 See you la")  # two units in JavaScript
    page.suggests("later")
    page["#typed"].send_keys(Keys.TAB)
    page.shows("#typed", "🙂 See you later")
    (typed,) = page.texts("#typed")
    page.holds("#bars li:first-child .share", f"{server.lm.predict(typed)[0].probability:.1%}")
    page.press("#generate")
    assert page["#generated [data-order]"].text
    assert page.texts("#generated .prompt") == [typed]
    assert "Markov order" in page["#colours"].text
    assert page.is_self_contained()


def test_tab_completes_the_word_at_the_caret_and_can_be_undone(visit, server):
    page = visit(server.url)
    typed = page["#typed"]
    for before, after, result in [
        ("See you tomo", " at no", "See you tomorrow| at no"),
        ("See you to", "mo, I", "See you tomorrow|, I"),
        ("See ", "I", "See you |I"),
    ]:
        typed.clear()
        page.paste("#typed", before + after)
        typed.send_keys(Keys.LEFT * len(after), Keys.TAB)
        page.holds("#typed", result.replace("|", ""))
        assert typed.get_property("selectionStart") == result.index("|")
        typed.send_keys(Keys.CONTROL, "z")
        page.holds("#typed", before + after)


def test_a_stale_suggestion_does_nothing_and_tab_waits_for_a_fresh_one(visit, server, monkeypatch):
    page = visit(server.url)
    page.suggests("See")
    with held(monkeypatch, server.lm, "complete"):
        page["#typed"].send_keys("The")
        page.press("#suggestions button")
        page["#typed"].send_keys(Keys.TAB, " tr", Keys.TAB)  # the first is overtaken by the typing
        assert page.texts("#typed") == ["The tr"]
    page.shows("#typed", "The train")
    page["#typed"].send_keys(Keys.CONTROL, "z")
    page.holds("#typed", "The tr")


def test_keys_belong_to_an_input_method_while_it_composes(visit, pupil):
    pupil.call("/learn", text="にほんご 日本語")
    page = visit(pupil.url)
    command = page.driver.execute_cdp_cmd
    page.press("#typed")
    command("Input.imeSetComposition", {"text": "にほ", "selectionStart": 2, "selectionEnd": 2})
    page.shows("#after", "にほ")
    page.suggests("にほんご")
    for key, code in ("Tab", 9), ("Tab", 229), ("Escape", 229):
        command("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": key, "windowsVirtualKeyCode": code})
    assert (page.texts("#typed"), page.driver.switch_to.active_element) == (["にほ"], page["#typed"])
    command("Input.insertText", {"text": "日本"})  # which replaces only what is still being composed
    page.holds("#typed", "日本")
    page["#typed"].send_keys(Keys.TAB)
    page.holds("#typed", "日本語")

    # A phone's keyboard composes every word, and there a suggestion is tapped.
    page["#typed"].send_keys(" ")
    command("Input.imeSetComposition", {"text": "に", "selectionStart": 1, "selectionEnd": 1})
    page.shows("#after", "日本語 に")
    page.press("#suggestions:not([aria-busy]) button")
    page.shows("#typed", "日本語 にほんご")


# Teaching


def test_an_empty_model_asks_to_be_taught_and_taught_text_stays_text(visit, pupil):
    page = visit(pupil.url)
    page.shows("#bars", "Teach it something first")
    page.press("#generate")
    page.shows("#generated", "Teach it something first")
    page.teach(MARKUP, "", MARKUP)
    page.suggests(MARKUP)
    page.press("#generate")
    page.shows("#generated [data-order]", MARKUP)
    assert MARKUP in page.texts("#bars .token")
    assert page.texts("#lessons p") == [MARKUP]
    page.paste("#sought", MARKUP)
    page.holds("#matches mark", MARKUP, MARKUP)
    assert page["#curve circle"]
    assert (page.driver.title, page.texts("main img")) == ("imm playground", [])
    assert page.is_self_contained()


def test_a_double_click_unlearns_one_lesson_and_the_rest_outlast_a_reload(visit, pupil, monkeypatch):
    page = visit(pupil.url)
    page.teach(*BOOK)
    page.shows(NEWEST, "Learned 500 messages.")
    page.teach("one line")
    page.shows(NEWEST, "Learned 1 message.")
    clicks = webdriver.ActionChains(page.driver, duration=0)
    clicks.double_click(page[f"{NEWEST} button"]).perform()
    page.shows(NEWEST, "Forgot 1 message.")
    clicks.click().perform()  # as a slower hand would
    page.driver.refresh()
    page.holds("#lessons .status", "Learned 500 messages.")
    assert pupil.stats()["messages"] == len(BOOK)

    with held(monkeypatch, pupil.live, "_forgotten"):
        page.press(f"{NEWEST} button")
        page.shows(NEWEST, "Unlearning: 0 of 500 messages")
        assert page[f"{NEWEST} progress"].is_displayed()
    page.shows(NEWEST, "Forgot 500 messages.")
    assert pupil.stats()["messages"] == 0


def test_a_failed_lesson_says_so_and_a_retry_doubles_and_loses_nothing(visit, pupil, monkeypatch):
    real, typed = pupil.live._learned, threading.Event()

    def cut_off(checkpoint, posts):
        yield from real(checkpoint, posts)
        if pupil.lm.stats().messages > 250:
            typed.wait(120)
            raise OSError("the answer is lost")

    page = visit(pupil.url)
    with monkeypatch.context() as patch:
        patch.setattr(pupil.live, "_learned", cut_off)
        page.teach(*BOOK)
        page.paste("#lesson", "typed meanwhile")
        typed.set()
        page.shows(NEWEST, "Learning stopped at")
    page.holds("#lesson", "\n".join([*BOOK, "typed meanwhile"]))
    assert 250 < pupil.stats()["messages"] < len(BOOK)

    page.driver.refresh()
    page.shows(NEWEST, "Not finished")
    with held(monkeypatch, pupil.live, "_learned"):
        page.teach("a new first line", *BOOK)
        page.paste("#lesson", "the next lesson")
    page.holds("#lessons .status", "Learned 501 messages.")
    assert (pupil.stats()["messages"], page.texts("#lesson")) == (501, ["the next lesson"])
    page.teach("fine", "long " * 7000)
    page.shows(NEWEST, "…” should have at most 32,768 characters")


def test_a_message_can_be_found_and_taken_back(visit, pupil):
    texts = ["a mistake, a mistake again", "all is well", "so " * 50 + "a mistake"]
    pupil.call("/learn_many", messages=[{"text": text, "id": id} for id, text in enumerate(texts)])
    page = visit(pupil.url)
    page.paste("#sought", "a mistake")
    page.holds("#matches p", f"…{texts[2][-89:]}", texts[0])
    webdriver.ActionChains(page.driver, duration=0).double_click(page["#matches button"]).perform()
    page.shows("#matches li", "Forgot 1 message.")
    assert pupil.lm.ids() == ["0", "1"]
    page["#sought"].send_keys(Keys.ENTER)
    page.holds("#matches p", texts[0])


# The server's troubles


def test_the_page_follows_the_server_through_restarts(visit, tmp_path, tmp_path_factory):
    with serving(tmp_path, read_only=True) as server:
        page, port = visit(server.url), server.base_url.port
        page.paste("#typed", "See you tomo")
        page.suggests("tomorrow")
        assert "read-only" in page["#teaching"].text
        assert not any(page[part].is_enabled() for part in ("#teach", "#sought"))
    page.paste("#typed", "rrow at the sta")
    page.shows("#notices", "does not answer")
    page.holds("#suggestions button")

    with serving(tmp_path, [], port=port):
        page.suggests("station")
        page.press("#suggestions button")
        page.shows("#typed", "See you tomorrow at the station")
        page.holds("#notices p")
        page.teach("a lesson")
        page.shows(NEWEST, "Learned 1 message.")
        page.paste("#sought", "The train")
        page["#matches li"]

    with serving(tmp_path_factory.mktemp("other"), ["a lesson"] * 20, port=port) as other:
        page.shows("#sizes", "20\xa0messages")
        page.press(f"{NEWEST} button")
        page.shows(NEWEST, "nothing went")
        page.press("#matches button")  # whose id is this model's too
        page.shows("#matches li", "nothing went")
        assert other.stats()["messages"] == 20


def test_the_page_says_when_the_source_has_ended_or_failed(visit, empty_server):
    page = visit(empty_server.url)
    empty_server.live.follow(["one line"], print)
    page.shows("#notices", "The followed source has ended")
    empty_server.live.follow(map(int, ["one"]), print)
    page.shows("#notices", "Learning from the source has stopped")


def test_the_page_keeps_up_with_a_followed_file(visit, tmp_path):
    lm, path = InfiniteMarkovModel(), tmp_path / "notes.imm"
    lm.learn_many(["swordfish", "swordfish", "tea"])
    lm.save(path)
    with following(path) as server:
        page = visit(server.url)
        page.suggests("swordfish")
        path.unlink()
        page.shows("#notices", "cannot be followed")
        assert [lm.forget(id) for id in lm.ids()[:2]] == [1, 1]
        lm.save(path)
        eventually(lambda: sorted(page.texts("#bars .token")) == ["end", "tea"])
        page.holds("#notices p")


def test_the_page_shows_an_error_that_ends_a_stream(visit, server, monkeypatch):
    monkeypatch.setattr(server.lm, "generate_stream", lambda **_: map(int, ["one"]))
    page = visit(server.url)
    page.press("#generate")
    page.shows("#generated", "A fault in the server")


def test_a_wrong_token_can_be_tried_again(visit, tmp_path):
    with serving(tmp_path, token="s%41cret") as server:
        page = visit(server.url)
        for wrong in "secret", "“s%41cret”":
            page["#sign-in:not([hidden]) input"].send_keys(wrong, Keys.ENTER)
            page.shows("#sign-in", "That token is wrong")
        page["#token"].send_keys("s%41cret", Keys.ENTER)  # over the wrong one, which is selected
        page.shows("#sizes", "12\xa0messages")
        assert not page["#sign-in"].is_displayed()


# What it looks like


def test_a_model_of_bytes_shows_characters(visit, tmp_path):
    with serving(tmp_path, ["é", "日", "a", " b"] * 9, tokens="bytes") as server:
        page = visit(server.url)
        eventually(lambda: set(page.texts("#bars .token")[:4]) == {"é", "日", "a", "␣"})


def test_nothing_is_cut_off_on_a_phone(visit, pupil):
    cut_off = """return [...document.querySelectorAll("html, body *:not(textarea, input, svg *)")]
        .filter(it => it.clientWidth && it.scrollWidth > it.clientWidth + 1).map(it => it.outerHTML)"""
    page, word = visit(pupil.url), "unbroken" * 9
    phone = {"width": 320, "height": 600, "deviceScaleFactor": 1, "mobile": False}
    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    try:
        page.teach(f"{word} {word}")
        page.paste("#sought", word)
        page["#matches li"]
        page.paste("#typed", f"{word} ")
        page.suggests(word)
        page.press("#generate")
        page.shows("#generated [data-order]", word)
        assert page.driver.execute_script(cut_off) == []
        visit(f"{pupil.url}/docs")["#predict"]
        assert page.driver.execute_script(cut_off) == []
    finally:
        page.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


# The reference


def test_every_example_of_the_reference_works_and_harms_no_message(visit, pupil):
    ids = ["auto:1", *map(str, range(1, len(LINES)))]
    pupil.call(
        "/learn_many", messages=[{"text": line, "id": id} for id, line in zip(ids, LINES, strict=True)]
    )
    paths = pupil.get("/openapi.json").json()["paths"]
    page = visit(f"{pupil.url}/docs")
    page.holds("h2 code", *paths)
    for name in (methods["post"]["operationId"] for methods in paths.values() if "post" in methods):
        page.driver.execute_script("arguments[0].click()", page[f"#{name} button"])
        page.shows(f"#{name} pre", "200\n")
    assert '"token":"tomorrow"' in page.texts("#predict pre")[0]
    assert pupil.lm.ids() == ids
    assert page.is_self_contained()
