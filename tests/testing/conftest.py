import subprocess
import sys
from textwrap import dedent

import pytest


@pytest.fixture
def project(tmp_path):
    """Write a user's files, and run pytest on them in a process of its own."""

    def run(*options, **files):
        for name, text in files.items():
            suffix = ".py" if name.startswith(("test", "conftest")) else ".kasm"
            (tmp_path / f"{name}{suffix}").write_text(dedent(text).lstrip())
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", *options]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return run
