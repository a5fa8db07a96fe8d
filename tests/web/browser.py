"""Headless Chromium, kept off the network."""

import os
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from selenium import webdriver
from selenium.common.exceptions import TimeoutException
from selenium.webdriver.support.wait import WebDriverWait

from kforge_script.web.packages import Package, files_of
from tests.conftest import installed

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1360,900"
)
AXE = Package(
    "axe-core",
    "4.14.1",
    "FHfa+lmNjQZfJz1q8wKqIDwC6DExcHt/pkjNQb09a3NPjCKg2rhu5qb2S4r76ASyFNNtuFooJpZe37OgudVGtQ==",
)
FAULTS = """
const wide = document.documentElement.scrollWidth > arguments[0] ? ["wider than the screen"] : [];
axe.run({ preload: false }).then(({ violations }) => arguments[1]([...wide,
    ...violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`))]));
"""
MARKUP = "</script></title></noscript><img src=x onerror=document.title=1><!--$data"


@contextmanager
def chromium(profile):
    options = webdriver.ChromeOptions()
    options.binary_location = installed("chromium")
    for flag in (*FLAGS.split(), f"--user-data-dir={profile}"):
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # it will not start as root otherwise
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(installed("chromedriver"))) as driver:
        yield driver


@cache
def _axe():
    return files_of(AXE)["axe.min.js"].decode()


class Page:
    def __init__(self, browser):
        self.browser, self.run = browser, browser.execute_script

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.run(script, selector)

    def press(self, *keys):
        webdriver.ActionChains(self.browser).send_keys(*keys).perform()

    def type(self, selector, text):
        self.find(selector).send_keys(webdriver.Keys.CONTROL, "a", webdriver.Keys.NULL, text)

    def tab_to(self, selector):
        for _ in range(80):
            if self.run("return document.activeElement.matches(arguments[0])", selector):
                return
            self.press(webdriver.Keys.TAB)
        raise AssertionError(f"the keyboard never reaches {selector}")

    def until(self, condition):
        try:
            return WebDriverWait(self.browser, 120, 0.05).until(lambda _: condition())
        except TimeoutException:
            raise AssertionError(self.find("body").text) from None

    def shows(self, selector, text):
        self.until(lambda: any(text in each for each in self.texts(selector)))

    def copied_by(self, selector):
        self.run("navigator.clipboard.writeText = async (text) => { window.copied = text; }")
        self.run("window.copied = null")
        self.find(selector).send_keys(webdriver.Keys.ENTER)
        return self.until(lambda: self.run("return window.copied"))

    def downloaded_by(self, selector, folder):
        folder.mkdir()
        where = {"behavior": "allow", "downloadPath": str(folder)}
        self.browser.execute_cdp_cmd("Browser.setDownloadBehavior", where)
        self.find(selector).click()
        names = ("*.json", "*.jsonl", "*.key")
        return self.until(lambda: [file for each in names for file in folder.glob(each)])[0]

    def emulate(self, width, scheme="light"):
        metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        features = {"prefers-color-scheme": scheme, "prefers-reduced-motion": "reduce"}
        media = {"features": [{"name": name, "value": features[name]} for name in features]}
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", media)

    def assert_accessible(self, state):
        """On a phone in the dark and a laptop in the light. KFORGE_SCREENSHOTS keeps pictures."""
        if not self.run("return Boolean(window.axe)"):
            self.run(_axe())
        for width, scheme in ((390, "dark"), (1360, "light")):
            self.emulate(width, scheme)
            faults = self.browser.execute_async_script(FAULTS, width)
            if folder := os.environ.get("KFORGE_SCREENSHOTS"):
                self.browser.save_screenshot(Path(folder) / f"{state}-{width}.png")
            assert faults == []

    def assert_no_errors(self):
        assert not any(self.texts("#crash pre"))
        assert self.browser.get_log("browser") == []
