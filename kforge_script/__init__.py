"""Compile, run, spend and explain Kaspa covenants.

PYTEST_DONT_REWRITE: without this mark, pytest warns whenever the package is imported before it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kforge_script.build import pay as pay
    from kforge_script.build import sign as sign
    from kforge_script.chain import Ledger as Ledger
    from kforge_script.chain import Node as Node
    from kforge_script.covenant import Template as Template
    from kforge_script.engine import run_input as run_input
    from kforge_script.engine import run_script as run_script
    from kforge_script.errors import KforgeError as KforgeError
    from kforge_script.explain.inspection import inspect as inspect
    from kforge_script.explain.traces import trace as trace
    from kforge_script.explain.traces import trace_script as trace_script
    from kforge_script.formats import read_transaction as read_transaction
    from kforge_script.formats import write_transaction as write_transaction
    from kforge_script.rules import check as check
    from kforge_script.script import assemble as assemble
    from kforge_script.script import disassemble as disassemble
    from kforge_script.tx import Address as Address
    from kforge_script.tx import PrivateKey as PrivateKey
    from kforge_script.tx import kas as kas

# Loaded on first use, so that a command or the pytest plugin pays only for what it needs.
_HOMES = {
    "Address": "tx",
    "KforgeError": "errors",
    "Ledger": "chain",
    "Node": "chain",
    "PrivateKey": "tx",
    "Template": "covenant",
    "assemble": "script",
    "check": "rules",
    "dice": "dice",
    "disassemble": "script",
    "inspect": "explain.inspection",
    "kas": "tx",
    "ketapola": "ketapola",
    "pay": "build",
    "read_transaction": "formats",
    "run_input": "engine",
    "run_script": "engine",
    "sign": "build",
    "trace": "explain.traces",
    "trace_script": "explain.traces",
    "write_transaction": "formats",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = import_module(f"{__name__}.{_HOMES[name]}")
    value = globals()[name] = home if name == _HOMES[name] else getattr(home, name)
    return value
