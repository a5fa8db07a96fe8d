"""Fail if a commit changes or removes a file in vectors/ without saying why.

    python tools/vector_gate.py [REPOSITORY]

The whole history of HEAD is judged, so no other branch is needed for comparison.
Exit status: 0 passed, 1 failed, 2 git could not read it, 3 the clone is shallow.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

FOLDER = "vectors"
ATTESTATION = re.compile(r"^CERT-ATTEST:.*\w", re.MULTILINE)
README = re.compile(r"(.*/)?readme(\.(md|rst|txt))?", re.IGNORECASE)


class Commit(NamedTuple):
    id: str
    parents: list[str]
    message: str


class Change(NamedTuple):
    """A file's contents before and after, by their ids. None is no file."""

    path: str
    old: str | None
    new: str | None


def git(repository: Path, *arguments: str, feed: str = "", check: bool = True) -> str:
    command = ["git", "--no-replace-objects", "-C", str(repository), *arguments]
    result = subprocess.run(command, input=feed.encode(), capture_output=True, check=check)
    return result.stdout.decode(errors="backslashreplace")


class History:
    """Every commit, parents first, with the vectors that it holds."""

    def __init__(self, repository: Path) -> None:
        self.repository = repository
        options = ("--topo-order", "--reverse", "--no-show-signature", "-z", "--format=%H %P%n%B")
        self.commits = []
        for entry in git(repository, "log", *options, "HEAD", "--").split("\0")[:-1]:
            ids, _, message = entry.partition("\n")
            own, *parents = ids.split()
            self.commits.append(Commit(own, parents, message))
        wanted = "".join(f"{commit.id}:{FOLDER}\n" for commit in self.commits)
        trees = git(repository, "cat-file", "--batch-check", feed=wanted).splitlines()
        listings = {tree: self._list(tree) for tree in set(trees)}
        self.files = {c.id: listings[tree] for c, tree in zip(self.commits, trees, strict=True)}

    def _list(self, description: str) -> dict[str, str]:
        tree, kind, *_ = description.split()
        if kind != "tree":
            return {}
        listing = git(self.repository, "ls-tree", "-r", "-z", "--full-tree", tree)
        entries = (entry.split("\t", 1) for entry in listing.split("\0")[:-1])
        return {path: about.split()[2] for about, path in entries if not README.fullmatch(path)}

    def changes(self, commit: Commit) -> Iterator[tuple[str, Change]]:
        """How the commit differs from each parent. A rename is a removal and an addition."""
        after = self.files[commit.id]
        for parent in commit.parents:
            before = self.files[parent]
            for path in sorted(before.keys() | after.keys()):
                if before.get(path) != after.get(path):
                    yield parent, Change(path, before.get(path), after.get(path))

    def inherits(self, commit: Commit, parent: str, change: Change) -> bool:
        """Whether a merge only brings in another side's change to a file that this side left."""
        for other in commit.parents:
            if other != parent and self.files[other].get(change.path) == change.new:
                bases = git(self.repository, "merge-base", "--all", parent, other, check=False)
                if any(self.files[base].get(change.path) == change.old for base in bases.split()):
                    return True
        return False


def unattested(history: History) -> dict[Change, Commit]:
    """The changes that no attested commit has made, or undone since."""
    faults: dict[Change, Commit] = {}
    for commit in history.commits:
        for parent, change in history.changes(commit):
            if not ATTESTATION.search(commit.message):
                if change.old and not history.inherits(commit, parent, change):
                    faults.setdefault(change, commit)
            elif parent == commit.parents[0]:
                faults.pop(change, None)
                faults.pop(Change(change.path, change.new, change.old), None)
    return faults


def judge(repository: Path) -> int:
    if git(repository, "rev-parse", "--is-shallow-repository").strip() == "true":
        print("A shallow clone cannot be judged: run git fetch --unshallow.", file=sys.stderr)
        return 3
    history = History(repository)
    faults = unattested(history)
    for change, commit in faults.items():
        verb = "changes" if change.new else "removes or renames"
        path = f"{FOLDER}/{change.path}"
        print(f"{commit.id[:12]} {verb} {path!r} with no 'CERT-ATTEST: reason' line.")
    if faults:
        print("Add the line to that commit or, if it is published, to one that reverts it.")
        return 1
    print(f"No unattested change to {FOLDER}/ in {len(history.commits)} commits.")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("repository", nargs="?", type=Path, default=Path())
    try:
        return judge(parser.parse_args().repository)
    except subprocess.CalledProcessError as error:
        print(f"git failed: {error.stderr.decode(errors='replace').strip()}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
