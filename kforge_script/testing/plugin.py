"""The pytest plugin. Every project in the environment loads it, so it imports almost nothing."""

from __future__ import annotations

import shutil
import sys
from argparse import SUPPRESS, Namespace
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from traceback import clear_frames
from types import TracebackType
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from kforge_script.chain import Ledger, Simnet
    from kforge_script.testing.snapshots import CostSnapshot
    from kforge_script.testing.watcher import RunWatcher
    from kforge_script.tx import PrivateKey

_WATCHER = pytest.StashKey["RunWatcher"]()
_SWITCHES = {
    "--kforge-simnet": "make the `ledger` fixture a real kaspad on loopback",
    "--kforge-cov": "report template lines and branches not run, and requirements not seen to fail",
    "--kforge-mutate": "also disable each requirement in turn, and list those that no test misses",
    "--kforge-strict": "fail the run if coverage or mutation finds a gap",
    "--kforge-update-costs": "write the files that `cost_snapshot` compares with",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("kforge", "Kaspa covenants")
    for name, meaning in _SWITCHES.items():
        group.addoption(name, action="store_true", help=meaning)
    group.addoption(
        "--kforge-template",
        action="append",
        default=[],
        metavar="FILE_OR_NAME",
        help="measure this template alone, even if no test loads it (may be repeated)",
    )
    group.addoption("--kforge-mutant", help=SUPPRESS)


def _measures(option: Namespace) -> bool:
    return any(vars(option).get(f"kforge_{n}") for n in ("cov", "mutate", "strict", "template"))


def _watcher(config: pytest.Config) -> RunWatcher:
    """It watches from the first time that it is asked for, until pytest ends."""
    if _WATCHER not in config.stash:
        from kforge_script.engine.observer import observing
        from kforge_script.testing.watcher import RunWatcher

        watcher, scope = config.stash.setdefault(_WATCHER, RunWatcher()), ExitStack()
        scope.enter_context(observing(watcher))
        config.add_cleanup(scope.close)
    return config.stash[_WATCHER]


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest.py may load a template before pytest is configured."""
    if _measures(early_config.known_args_namespace):
        _watcher(early_config)


def pytest_configure(config: pytest.Config) -> None:
    option = config.option
    if option.kforge_simnet and option.kforge_mutate:
        raise pytest.UsageError("--kforge-mutate cannot change a real node; drop --kforge-simnet")
    if option.kforge_simnet and not shutil.which("kaspad"):
        raise pytest.UsageError("--kforge-simnet needs kaspad on PATH")
    if option.kforge_mutant:
        from kforge_script.testing.mutation import MutantRun

        config.pluginmanager.register(MutantRun(option.kforge_mutant, _watcher(config)))
    elif _measures(option):
        from kforge_script.testing.coverage import Coverage, Reporter

        config.pluginmanager.register(Reporter(config, _watcher(config)))
        if not hasattr(config, "workerinput"):  # Under pytest-xdist, workers only record.
            config.pluginmanager.register(Coverage(config))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    error = call.excinfo.value if call.excinfo else None
    if error is not None and not item.config.getoption("usepdb", False):
        _forget_locals(error)
    report = yield
    rules = sys.modules.get("kforge_script.rules")
    if report.failed and rules and isinstance(error, rules.RejectedError):
        from kforge_script.testing.refusals import traces_of

        if (text := traces_of(error)) and hasattr(report.longrepr, "addsection"):
            report.longrepr.addsection("kforge trace", text)  # type: ignore[union-attr]
    return report


def pytest_exception_interact(
    node: pytest.Item | pytest.Collector,
    call: pytest.CallInfo[None],
    report: pytest.TestReport | pytest.CollectReport,
) -> None:
    """A module that fails to import has its traceback written before any hook sees it."""
    collecting = isinstance(node, pytest.Collector) and not node.config.getoption("usepdb", False)
    if collecting and call.excinfo and _forget_locals(call.excinfo.value):
        report.longrepr = node.repr_failure(call.excinfo)


@pytest.fixture
def ledger(request: pytest.FixtureRequest) -> Ledger | Simnet:
    """An empty Kaspa chain in memory, or with --kforge-simnet the run's real node."""
    if request.config.option.kforge_simnet:
        return request.getfixturevalue("simnet")  # type: ignore[no-any-return]
    from kforge_script.chain import Ledger

    return Ledger()


@pytest.fixture(scope="session")
def simnet(pytestconfig: pytest.Config) -> Iterator[Simnet]:
    """One private kaspad for the whole run. The test is skipped where kaspad is not on PATH."""
    if pytestconfig.option.kforge_mutant:
        pytest.skip("a real node cannot be mutated")
    if not shutil.which("kaspad"):
        pytest.skip("kaspad is not on PATH")
    from kforge_script.chain import Simnet

    with Simnet() as node:
        yield node


@pytest.fixture
def cost_snapshot(request: pytest.FixtureRequest) -> CostSnapshot:
    """Call it with a covenant, to fail if a branch costs more than its file in `costs/` says."""
    from kforge_script.testing.snapshots import CostSnapshot

    folder = request.path.parent / "costs" / request.path.stem
    return CostSnapshot(folder, request.config.option.kforge_update_costs)


def _new_key() -> PrivateKey:
    """A new random key, so that tests on one node never see each other's UTXOs."""
    from kforge_script.tx import PrivateKey

    return PrivateKey.generate()


alice, bob, carol = (pytest.fixture(name=name)(_new_key) for name in ("alice", "bob", "carol"))


def _forget_locals(error: BaseException) -> bool:
    """Empty kforge's frames, whose locals may hold keys. Say whether there were any."""
    waiting, seen, found = [error], set(), False
    while waiting:
        error = waiting.pop()
        if id(error) in seen:
            continue
        seen.add(id(error))
        waiting += [each for each in (error.__cause__, error.__context__) if each is not None]
        waiting += error.exceptions if isinstance(error, BaseExceptionGroup) else ()
        if ours := _first_of_ours(error.__traceback__):
            clear_frames(ours)
            found = True
    return found


def _first_of_ours(traceback: TracebackType | None) -> TracebackType | None:
    while traceback:
        module = str(traceback.tb_frame.f_globals.get("__name__"))
        if module.startswith("kforge_script.") and not module.startswith("kforge_script.testing."):
            return traceback
        traceback = traceback.tb_next
    return None
