import os
import subprocess

import pytest

from tools.vector_gate import judge, main

ATTESTED = "Change\n\nCERT-ATTEST: the old value was wrong"


class Repository:
    def __init__(self, path):
        self.path = path

    def git(self, *arguments):
        subprocess.run(["git", "-C", self.path, *arguments], check=True, capture_output=True)

    def commit(self, files, message="Change"):
        """Write each file, or remove it for None."""
        for name, text in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(text)
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", message)

    def start_merge(self, files, message):
        self.git("switch", "-c", "side")
        self.commit(files, message)
        self.git("switch", "main")
        self.commit({"other": "1"})
        self.git("merge", "--no-commit", "side")


@pytest.fixture
def repo(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
    repo = Repository(tmp_path)
    repo.git("init", "-b", "main")
    repo.commit({"other": "0"})
    repo.commit({"vectors/a.json": "1", "vectors/deep/é b.json": "1", "vectors/README.md": "1"})
    return repo


@pytest.mark.parametrize(
    "files",
    [
        {"vectors/a.json": "2"},
        {"vectors/deep/é b.json": "2"},
        {"vectors/a.json": None},
        {"vectors/a.json": None, "vectors/renamed.json": "1"},
        {"vectors/a.json": None, "vectors/deep/README.md": "1"},
        {"vectors/a.json": None, "elsewhere/a.json": "1"},
    ],
)
def test_a_change_needs_the_line_in_its_own_commit(repo, files, capsys):
    repo.commit(files)
    repo.commit({"other": "2"}, ATTESTED)
    assert judge(repo.path) == 1
    assert next(iter(files)) in capsys.readouterr().out
    repo.git("reset", "--hard", "HEAD~2")
    repo.commit(files, ATTESTED)
    assert judge(repo.path) == 0


def test_new_files_and_readmes_are_free(repo):
    repo.commit({"vectors/new.json": "1", "vectors/README.md": "2", "other": "2"})
    repo.commit({"vectors/README.md": None})
    assert judge(repo.path) == 0


@pytest.mark.parametrize("line", ["CERT-ATTEST:", "CERT-ATTEST: \nwhy", "No CERT-ATTEST: here"])
def test_the_line_needs_a_reason(repo, line):
    repo.commit({"vectors/a.json": "2"}, f"Change\n\n{line}")
    assert judge(repo.path) == 1


@pytest.mark.parametrize(
    ("steps", "status"),
    [
        ([("2", ATTESTED), ("3", "Change")], 1),
        ([("2", ATTESTED), ("1", "Revert")], 1),
        ([("2", "Change"), ("3", ATTESTED)], 1),
        ([(None, "Remove"), ("2", "Add")], 1),
        ([("2", "Change"), ("1", ATTESTED)], 0),
        ([(None, "Remove"), ("1", ATTESTED)], 0),
    ],
)
def test_a_line_covers_only_the_change_that_it_makes_or_undoes(repo, steps, status):
    for text, message in steps:
        repo.commit({"vectors/a.json": text}, message)
    assert judge(repo.path) == status


@pytest.mark.parametrize(
    ("on_side", "in_merge", "merge_message", "status"),
    [
        (ATTESTED, {}, "Merge", 0),
        ("Change", {}, "Merge", 1),
        ("Change", {}, ATTESTED, 0),
        (ATTESTED, {"vectors/a.json": "3"}, "Merge", 1),
        (ATTESTED, {"vectors/a.json": "3"}, ATTESTED, 0),
        (ATTESTED, {"vectors/a.json": "1"}, "Merge", 1),
        (ATTESTED, {"vectors/new.json": None}, "Merge", 1),
    ],
)
def test_merges(repo, on_side, in_merge, merge_message, status):
    repo.start_merge({"vectors/a.json": "2", "vectors/new.json": "1"}, on_side)
    repo.commit(in_merge, merge_message)
    assert judge(repo.path) == status


def test_clones(repo, tmp_path_factory, capsys):
    repo.commit({"vectors/a.json": "2"})
    repo.commit({"other": "2"})
    whole, shallow = tmp_path_factory.mktemp("whole"), tmp_path_factory.mktemp("shallow")
    repo.git("clone", "--single-branch", repo.path.as_uri(), whole)
    repo.git("clone", "--depth=1", repo.path.as_uri(), shallow)
    assert (judge(whole), judge(whole / "vectors"), judge(shallow)) == (1, 1, 3)
    assert "shallow clone cannot be judged" in capsys.readouterr().err


def test_no_repository_is_not_a_pass(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["vector_gate", str(tmp_path / "absent")])
    assert main() == 2
