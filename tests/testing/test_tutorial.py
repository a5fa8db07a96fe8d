import re
import subprocess
from pathlib import Path

import pytest

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def test_each_command_prints_what_the_tutorial_shows(tmp_path):
    blocks = re.findall(r"^```(sh|text)\n(.*?)^```", TUTORIAL.read_text("utf-8"), re.M | re.S)
    assert {kind for kind, _ in blocks} == {"sh", "text"}
    printed = ""
    for kind, block in blocks:
        if kind == "text":
            assert block in printed
            continue
        done = subprocess.run(["bash", "-ec", block], cwd=tmp_path, capture_output=True, text=True)
        printed = done.stdout + done.stderr
        assert done.returncode == 0, printed


@pytest.mark.slow
def test_the_readme_s_first_test_catches_its_mutant(project):
    readme = (TUTORIAL.parents[1] / "README.md").read_text("utf-8")
    code = re.search(r"^```python\n(.*?)^```", readme, re.M | re.S)[1]
    status, printed = project("--kforge-mutate", "--kforge-strict", test_safe=code)
    assert (status, printed.count("1/1")) == (0, 4), printed
