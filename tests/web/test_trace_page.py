import json

import pytest
from selenium.webdriver import ActionChains, Keys

from kforge_script import trace
from kforge_script.cli.page import trace_page
from kforge_script.covenant import Template
from kforge_script.script import push
from tests.engine.spends import spend_of
from tests.explain.bets import spend
from tests.explain.spending import SELF_COPYING, saved, spending
from tests.web.browser import chromium

SHOWN = """
const all = (selector) => [...document.querySelectorAll(selector)];
const items = (id) => all(`#${id} .item`).reverse().map((row) => [row.children[1].textContent,
    Number(row.children[3].textContent.replace(/\\D/g, ""))]);
return [all("#script .current .gutter")[0].textContent, items("stack"), items("alt-stack")];
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as driver:
        yield driver


class Page:
    def __init__(self, browser, path):
        self.browser, self.path = browser, path

    def open(self, found=None):
        if found is not None:
            self.path.write_text(trace_page(found), encoding="utf-8")
        self.browser.get_log("performance")
        self.browser.get(self.path.as_uri())

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def assert_shows(self, step):
        stacks = ([[i.name, len(i.data)] for i in s] for s in (step.stack, step.alt_stack))
        assert self.browser.execute_script(SHOWN) == [str(step.offset), *stacks]


@pytest.fixture
def page(browser, tmp_path):
    yield Page(browser, tmp_path / "trace.html")
    assert browser.get_log("browser") == []


def test_stepping_through_a_cheat_with_the_keyboard(page, kforge, tmp_path):
    tx = spend("PLAYER_REVEAL").with_witness(0, 0, bytes(32))
    assert kforge("trace", saved(tmp_path, tx), "--html", page.path).status == 1
    steps = list(trace(tx).steps)
    page.open()
    assert "the seed opens the player's commitment" in page.find("#requirement").text
    assert page.find("#source .current .word").text == "OpEqualVerify"
    page.press(Keys.HOME, Keys.LEFT)
    for step in steps:
        page.assert_shows(step)
        page.press(Keys.RIGHT)
    page.press(Keys.LEFT, Keys.LEFT)
    page.assert_shows(steps[-3])
    assert f"{steps[-3].units:,} of 9,999" in page.find("#units").text
    assert page.find("#place").text == str(steps[-3].site.place)
    page.press(Keys.HOME)
    assert "player_seed" in page.find("#witness .current").text
    page.press("f")
    page.assert_shows(steps[-1])


def test_the_mouse_and_the_alt_stack(page):
    found = trace(spending(f"0x{'ab' * 40} OpToAltStack 1 OpDup OpDrop"))
    page.open(found)
    assert not page.find("#to-failure").is_displayed()
    page.find("#last").click()
    page.find("#back").click()
    page.assert_shows(found.steps[-2])
    page.find("#alt-stack .item").click()
    assert page.find("#alt-stack .whole").text == "ab" * 40
    page.find("#script .ran").click()
    page.assert_shows(found.steps[0])


def test_text_stays_text_and_nothing_is_fetched(page):
    markup = "</script></title></noscript><img src=x onerror=document.title=1><!--$data"
    template = Template.parse(f'branch go(n: bytes)\n7 OpEqual require "{markup}"', "<img>")
    page.open(
        trace(spending(template.compile().script, push(markup.encode())), templates=[template])
    )
    assert markup in page.find("#requirement").text
    assert markup in page.find("#source").get_attribute("textContent")
    assert page.browser.title == "input 0 <img> go fails"
    assert page.browser.find_elements("tag name", "img") == []
    events = (
        json.loads(each["message"])["message"] for each in page.browser.get_log("performance")
    )
    asked = [e["params"] for e in events if e["method"] == "Network.requestWillBeSent"]
    urls = {each["request"]["url"] for each in asked if each["documentURL"] == page.path.as_uri()}
    assert urls - {"data:,"} == {page.path.as_uri()}


def test_a_script_that_copies_itself_makes_a_small_page(page):
    found = trace(spending(SELF_COPYING))
    page.open(found)
    assert page.path.stat().st_size < 6 * len(SELF_COPYING)
    page.press(*[Keys.PAGE_UP] * 30)
    page.assert_shows(found.steps[-601])
    assert len(page.browser.find_elements("css selector", "#script .row")) < 100


def test_a_run_with_no_steps_still_says_why(page):
    page.open(trace(spend_of(b"")))
    assert "both scripts are empty" in page.find("#remarks").text
