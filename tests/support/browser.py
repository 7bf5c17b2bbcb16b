"""Headless browsers for the tests of pages. They are skipped where the browser is not installed."""

import contextlib
import os
import shutil

import pytest

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    # The pages under test are local, and the browser should call nobody of its own accord.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
]


@contextlib.contextmanager
def chromium(width=1280, height=900):
    """A Selenium driver with a new, empty profile. Wrap it in a fixture of the scope that you need."""
    webdriver = pytest.importorskip("selenium.webdriver")
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    driver_program = shutil.which("chromedriver")
    if not program or not driver_program:
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in [*FLAGS, f"--window-size={width},{height}"]:
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root without it
    # With the driver's path given, Selenium downloads nothing.
    with webdriver.Chrome(options, webdriver.ChromeService(driver_program)) as driver:
        driver.set_page_load_timeout(20)  # see `STALLED` in conftest.py
        yield driver


@contextlib.contextmanager
def firefox(width=1280, height=900):
    """Like `chromium`."""
    webdriver = pytest.importorskip("selenium.webdriver")
    program, driver_program = (
        shutil.which("firefox-esr") or shutil.which("firefox"),
        shutil.which("geckodriver"),
    )
    if not program or not driver_program:
        pytest.skip("needs firefox and geckodriver on PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    for flag in "--headless", f"--width={width}", f"--height={height}":
        options.add_argument(flag)
    options.set_preference("network.dns.disabled", True)  # so that it calls nobody of its own accord
    options.set_preference("network.proxy.type", 0)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver_program)) as driver:
        yield driver


def console_errors(driver):
    """What Chromium has logged as errors since the last call: exceptions, blocked or failed loads."""
    return [entry["message"] for entry in driver.get_log("browser") if entry["level"] == "SEVERE"]
