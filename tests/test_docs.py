"""The manual's examples run, its links lead somewhere, and its references are whole."""

import re
import subprocess
from pathlib import Path

import pytest

import kforge_script
from kforge_script.cli import dice, main
from tools.opcode_page import opcode_page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SCRIPTED = [
    page
    for page in PAGES
    # The tutorial has a test of its own, which also compares what each command prints.
    if page.name != "tutorial.md" and re.search("^```(python|sh)$", page.read_text("utf-8"), re.M)
]


@pytest.mark.parametrize("page", SCRIPTED, ids=lambda page: page.name)
def test_the_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for kind, code in re.findall(
        r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S
    ):
        if kind == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            # Variables carry over from block to block, as they would in one shell.
            script = f"[ ! -f .saved ] || . ./.saved\n{code}export | grep -F -- '-x ' > .saved"
            done = subprocess.run(["bash", "-aec", script], capture_output=True, text=True)
            assert done.returncode == 0, f"{code}\n{done.stdout}{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"(?<!\[)\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def unmentioned(page, names):
    text = (ROOT / page).read_text("utf-8")
    return [name for name in names if name not in text]


def test_the_references_are_whole():
    commands = [*main.COMMANDS, *(f"dice {name}" for name in dice.COMMANDS)]
    assert unmentioned("docs/commands.md", [f"`kforge {name}" for name in commands]) == []
    public = [*kforge_script.__all__, *kforge_script.dice.__all__]
    assert unmentioned("docs/python.md", [f"`{name}" for name in public]) == []
    assert unmentioned("README.md", [f"docs/{page.name}" for page in PAGES[1:]]) == []


def test_the_opcode_page_is_current():
    assert (ROOT / "docs" / "opcodes.md").read_text("utf-8") == opcode_page()
