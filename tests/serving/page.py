"""A page in the browser, as the tests use it. All that reads it waits for a condition."""

from support.browser import console_errors

from serving.served import eventually

# The page polls once a second, which the tests need not wait for.
QUICK_TIMERS = "{ const slow = setTimeout; window.setTimeout = (call, delay) => slow(call, delay / 5); }"


class Page:
    def __init__(self, driver, url):
        self.driver = driver
        console_errors(driver)  # of the page before, whose server has gone
        driver.get(url)

    def __getitem__(self, selector):
        return eventually(lambda: self.driver.find_elements("css selector", selector))[0]

    def texts(self, selector):
        text = "it.matches('textarea') ? it.value : it.textContent"
        script = f"return [...document.querySelectorAll(arguments[0])].map(it => {text})"
        return self.driver.execute_script(script, selector)

    def shows(self, selector, text):
        """Wait until the first such element has this text in it."""
        eventually(lambda: text in "".join(self.texts(selector)[:1]))

    def holds(self, selector, *texts):
        """Wait until these elements have exactly these texts."""
        eventually(lambda: self.texts(selector) == list(texts))

    def press(self, selector):
        eventually(self[selector].is_enabled)
        self[selector].click()

    def paste(self, selector, text):
        eventually(self[selector].is_enabled)
        self.driver.execute_script("arguments[0].focus()", self[selector])
        self.driver.execute_cdp_cmd("Input.insertText", {"text": text})

    def teach(self, *lines):
        self.driver.execute_script("arguments[0].value = arguments[1]", self["#lesson"], "\n".join(lines))
        self.press("#teach")

    def suggests(self, text):
        self.shows("#suggestions:not([aria-busy]) button", text)

    def is_self_contained(self):
        loaded = self.driver.execute_script(
            "return performance.getEntriesByType('resource').map(e => e.name)"
        )
        origin = self.driver.execute_script("return location.origin")
        return all(name.startswith(origin) for name in loaded) and not console_errors(self.driver)
