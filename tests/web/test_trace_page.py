import json

import pytest
from selenium.webdriver import ActionChains, Keys

from kforge_script import inspect, trace, trace_script
from kforge_script.covenant import Template
from kforge_script.script import push
from kforge_script.web.trace_page import trace_page
from tests.engine.spends import spend_of
from tests.explain.bets import spend
from tests.explain.spending import SELF_COPYING, saved, spending
from tests.web.browser import MARKUP, Page

SHOWN = """
const all = (selector) => [...document.querySelectorAll(selector)];
const items = (name) => all(`.${name} summary`).reverse().map((row) => [row.children[1].textContent,
    Number(row.children[3].textContent.replace(/\\D/g, ""))]);
return [all(".script-panel .current .gutter")[0].textContent, items("stack"), items("alt-stack")];
"""


class TracePage(Page):
    def __init__(self, browser, path):
        super().__init__(browser)
        self.path = path

    def open(self, found=None):
        if found is not None:
            self.path.write_text(trace_page(found), encoding="utf-8")
        self.browser.get_log("performance")
        self.browser.get(self.path.as_uri())

    def assert_shows(self, step):
        stacks = ([[i.name, len(i.data)] for i in s] for s in (step.stack, step.alt_stack))
        assert self.run(SHOWN) == [str(step.offset), *stacks]


pytestmark = pytest.mark.slow


@pytest.fixture
def page(browser, tmp_path):
    page = TracePage(browser, tmp_path / "trace.html")
    page.emulate(1360)
    yield page
    page.assert_no_errors()


def cheat():
    return spend("PLAYER_REVEAL").with_witness(0, 0, bytes(32))


def test_stepping_through_a_cheat_with_the_keyboard(page, kforge, tmp_path):
    tx = cheat()
    assert kforge("trace", saved(tmp_path, tx), "--html", page.path).status == 1
    steps = list(trace(tx).steps)
    page.open()
    assert "the seed opens the player's commitment" in page.find(".requirement").text
    assert page.find(".source-panel .current .word").text == "OpEqualVerify"
    page.press(Keys.HOME, Keys.LEFT)
    for step in steps:
        page.assert_shows(step)
        page.press(Keys.RIGHT)
    page.press(Keys.LEFT, Keys.LEFT)
    page.assert_shows(steps[-3])
    assert f"{steps[-3].units:,} of 9,999" in page.find(".units").text
    assert page.find(".place").text == str(steps[-3].site.place)
    assert page.texts(".current.failing") == []
    page.press(Keys.HOME)
    assert "player_seed" in page.find(".witness .current").text
    page.press("f")
    page.assert_shows(steps[-1])


def test_the_mouse_and_the_alt_stack(page):
    found = trace(spending(f"0x{'ab' * 40} OpToAltStack 1 OpDup OpDrop"))
    page.open(found)
    assert page.texts(".to-failure") == []
    page.find(".last").click()
    page.find(".back").click()
    page.assert_shows(found.steps[-2])
    page.find(".alt-stack summary").click()
    page.shows(".alt-stack .whole", "ab" * 40)
    whole = page.find(".alt-stack .whole")
    ActionChains(page.browser).drag_and_drop_by_offset(whole, 60, 0).perform()
    assert whole.is_displayed()
    page.find(".script-panel .ran").click()
    page.assert_shows(found.steps[0])


def test_the_keyboard_scrolls_panels_and_opens_and_copies_values(page):
    page.open(found := trace(cheat()))
    page.tab_to(".source-panel .scrolls")
    page.press(Keys.HOME)
    page.until(lambda: page.run("return document.activeElement.scrollTop") == 0)
    page.assert_shows(found.steps[-1])
    page.tab_to(".stack summary")
    page.press(Keys.ENTER)
    page.shows(".stack .whole", found.steps[-1].stack[-1].data.hex())
    assert page.copied_by("[aria-label='Copy redeem_script']") == found.anatomy.script.hex()
    assert len(page.texts(".value, .compared")) == len(page.texts(".copy"))


def test_on_a_phone_the_reason_the_buttons_and_the_stack_are_together(page):
    page.open(found := trace(cheat()))
    page.assert_accessible("trace")
    page.emulate(390)
    page.find(".first").click()
    page.find(".to-failure").click()
    page.assert_shows(found.steps[-1])
    assert page.find(".stack-panel .stack").rect["y"] - page.find(".to-failure").rect["y"] < 150
    for shown, value in zip((1, 2), found.failure.values, strict=True):
        assert value.data.hex() in page.find(f".compared:nth-of-type({shown}) .bytes").text


def test_a_script_that_ends_false_fails_at_its_comparison(page):
    page.open(found := trace_script("2 3 OpAdd 6 OpEqual"))
    assert page.texts(".outcome") == ["fails"]
    page.assert_shows(found.steps[-1])
    assert page.texts(".compared b") == ["5", "6"]
    assert page.texts(".stack .reading") == ["false"]


def test_operands_show_even_where_they_equal_the_result(page):
    page.open(trace_script("1 1 OpEqual"))
    page.press(Keys.END)
    assert page.texts(".taken .reading") == ["1", "1"]


def test_a_passing_input_names_the_one_that_fails(page):
    page.open(trace(spend("DICE_JOIN").with_witness(1, 0, bytes(64) + b"\x01"), 0))
    assert page.texts(".outcome") == ["input 0 passes"]
    assert page.texts(".sibling.fails b") == ["Input 1 fails."]


def test_the_roll_is_in_the_headline_and_payees_look_different(page):
    page.open(found := trace(spend("HOUSE_REVEAL_WIN")))
    values = inspect(found.transaction).inputs[0].values
    assert page.texts(".figure") == [f"roll {values['roll']:,}", "threshold 32,440"]
    page.open(trace(cheat()))
    payees = [e for e in page.texts(".stack summary > :nth-child(3)") if e.startswith("000020")]
    assert len(set(payees)) == 2


def test_text_stays_text_and_nothing_is_fetched(page):
    template = Template.parse(f'branch go(n: bytes)\n7 OpEqual require "{MARKUP}"', "<img>")
    page.open(
        trace(spending(template.compile().script, push(MARKUP.encode())), templates=[template])
    )
    assert MARKUP in page.find(".requirement").text
    assert MARKUP in page.find(".source-panel").get_attribute("textContent")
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
    page.press(*[Keys.LEFT] * 30)
    page.assert_shows(found.steps[-31])
    assert len(page.browser.find_elements("css selector", ".script-panel .row")) < 100


def test_a_run_with_no_steps_still_says_why(page):
    page.open(trace(spend_of(b"")))
    assert "both scripts are empty" in page.find(".remark").text
