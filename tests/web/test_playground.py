import json
import subprocess
import sys
from zipfile import ZipFile

import pytest
from kaspa.experimental import silverscript
from selenium.webdriver import Keys

from kforge_script import PrivateKey, write_transaction
from kforge_script.cli.playground import examine, example
from kforge_script.web.site import python_files
from tests.explain.bets import spend
from tests.web.browser import MARKUP, Page

SILVERSCRIPT = (
    "pragma silverscript ^0.1.0; contract Sum(int n) { entry go(int a) { require(a == n); } }"
)
EVERY_VIEW = """
import sys
sys.path[:0] = sys.argv[1:]
from kforge_script.cli import playground
from kforge_script.web.browser.games import Practice
assert "python.zip" in playground.__file__
for name in playground._EXAMPLES:
    text = playground.example(name)["text"]
    for view in playground.examine(text)["views"]:
        reply = playground.examine(text, view)
        assert "error" not in reply, reply["error"]
        assert reply["lines"] or reply["trace"]["steps"]
Practice().cash_out()
"""


def printed(reply):
    return "\n".join("".join(text for text, _ in line) for line in reply["lines"])


def artifact():
    return silverscript.compile(SILVERSCRIPT, [7]).artifact_json()


def test_every_view_of_every_example_shows_something_from_the_sites_archive(tmp_path):
    """As in a browser, only the templates are files, and all else is read from the archive."""
    with ZipFile(tmp_path / "python.zip", "w") as archive:
        for name, data in python_files():
            if name.startswith("kforge_"):
                archive.writestr(name, data)
        archive.extractall(tmp_path, [n for n in archive.namelist() if "kforge_templates/" in n])
    command = [sys.executable, "-c", EVERY_VIEW, tmp_path, tmp_path / "python.zip"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_view_is_what_its_command_prints(kforge, tmp_path):
    (file := tmp_path / "tx.json").write_text(text := example("cheat")["text"])
    assert printed(examine(text, "check")) + "\n" == kforge("check", file).out


def test_any_input_of_any_transaction_can_be_stepped_through():
    spends = [spend("PLAYER_REVEAL"), spend("DICE_JOIN")]
    text = "\n".join(json.dumps(write_transaction(tx)) for tx in spends)
    found = examine(text, "steps", transaction=1, index=1)["trace"]
    assert (found["transaction"], found["subject"]) == (spends[1].id.hex(), "input 1")
    assert "no input 9" in examine(text, "steps", transaction=1, index=9)["error"]
    assert examine(text, "steps")["trace"]["transaction"] == spends[0].id.hex()
    assert "choose one from 0 to 1" in examine(text, "steps", transaction=2)["error"]


def test_a_template_has_an_address_only_once_no_sample_is_in_it():
    text, key = (
        "param owner: pubkey\nbranch go(s: signature)\n$owner OpCheckSig",
        PrivateKey.generate(),
    )
    assert "kaspasim:" not in printed(examine(text))
    shown = printed(examine(text, values={"owner": key.public.hex()}))
    assert f"20{key.public.hex()}ac" in shown
    assert "kaspasim:" in shown


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ab" * 32, "looks like a key"),
        ("branch go()\nOpNope", "input.kasm:2"),
        ("51" * 3_000_000, "4,000,000 characters"),
        ("{", "JSON"),
        ("hello", "no transaction, script"),
    ],
    ids=["key", "template", "large", "json", "word"],
)
def test_bad_input_is_named(text, words):
    reply = examine(text)
    assert words in reply.get("error", "") + printed(reply)


@pytest.mark.slow
def test_the_playground_in_a_browser(browser, site_url):
    page = Page(browser)

    def paste(text):
        script = "text.value = arguments[0]; text.dispatchEvent(new Event('input'))"
        page.run(f"const text = document.getElementById('text'); {script}", text)
        page.until(lambda: page.find("#output").get_attribute("aria-busy") == "false")

    def show(title):
        page.browser.find_element("xpath", f"//button[.='{title}']").send_keys(Keys.ENTER)
        page.shows("#views [aria-pressed=true]", title)

    browser.get(f"{site_url}playground.html")
    page.tab_to("[data-example=cheat]")
    page.press(Keys.ENTER)
    page.shows(".requirement", "the seed opens the player's commitment")
    page.assert_accessible("playground-steps")
    for title, words in (("Check", "reject"), ("Inspect", "player_seed"), ("Paths", "demands")):
        show(title)
        assert words in page.find(".lines").text
    page.assert_accessible("playground-paths")

    show("Check")
    for format in ("sdk", "rpc", "wasm"):
        paste(json.dumps(write_transaction(join := spend("DICE_JOIN"), format)))
        assert f"accept  {join.id.hex()}" in page.find(".lines").text
    paste(artifact())
    assert "Sum" in page.find(".lines").text
    paste(SILVERSCRIPT)
    assert "needs the compiler that kforge-script installs" in page.find("#error").text

    drop = """const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([`2 # ${"€".repeat(1_400_000)}\\nOpNope`], "long.txt"));
        document.getElementById("text").dispatchEvent(new DragEvent("drop", { dataTransfer }));"""
    page.run(drop)
    page.until(lambda: page.run("return document.getElementById('text').value.startsWith('2 #')"))
    assert page.run("return document.getElementById('text').value.endsWith('OpNope')")

    page.find("[data-example=htlc]").click()
    page.shows(".lines", "refund")
    page.assert_accessible("playground-template")
    paste("branch go(n: bytes)\n7 OpEqual")
    assert "5787" in page.find(".lines").text
    page.find("#text").send_keys("Verif")
    page.shows("#error", "input.kasm:2")

    paste(f'branch go(n: bytes)\n7 OpEqual "{MARKUP}')
    link = page.copied_by("#share button")
    paste("")
    browser.get(link)
    page.shows("#error", MARKUP)
    assert page.texts("main img") == []
    browser.get(link[:-20])
    page.shows("#error", "This link is cut short")
    page.assert_no_errors()


def test_a_steps_line_is_the_one_that_its_parser_counted():
    template = "# a page\fbreak, and a\u2028separator\nbranch go(n: bytes)\n7 OpEqual\n"
    trace = examine("0x5787", "steps", contract=template)["trace"]
    (_, lines), (*_, (_, line, _)) = trace["files"][0], trace["shapes"][-1]
    assert (lines[line], len(lines)) == ("7 OpEqual", 3)
