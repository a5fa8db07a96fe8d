"""Compile, run, spend and explain Kaspa covenants.

PYTEST_DONT_REWRITE: without this mark, pytest warns whenever the package is imported before it.
"""

from typing import TYPE_CHECKING

from kforge_script.lazy import exports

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
__all__, __getattr__ = exports(
    __name__,
    {
        "build": "pay sign",
        "chain": "Ledger Node",
        "covenant": "Template",
        "dice": "dice",
        "engine": "run_input run_script",
        "errors": "KforgeError",
        "explain.inspection": "inspect",
        "explain.traces": "trace trace_script",
        "formats": "read_transaction write_transaction",
        "ketapola": "ketapola",
        "rules": "check",
        "script": "assemble disassemble",
        "tx": "Address PrivateKey kas",
    },
)
