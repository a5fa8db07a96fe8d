"""What the playground page asks for. It runs the commands themselves, on files in a browser."""

import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import chdir, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import kforge_templates

from kforge_script.cli import audit, check, inspect
from kforge_script.cli.output import captured, say, say_lines
from kforge_script.cli.subject import read_subject
from kforge_script.cli.template_values import compile_typed, show_amounts
from kforge_script.cli.trace import ChoiceError, traced
from kforge_script.contract import Field
from kforge_script.covenant import Covenant
from kforge_script.covenant.costs import branch_costs, minable
from kforge_script.dice import Terms, play_demo
from kforge_script.engine.machine import NO_ANSWERS
from kforge_script.errors import InputError, KforgeError
from kforge_script.explain.audit_text import cost_lines, path_lines
from kforge_script.formats import write_transaction
from kforge_script.frontends import SILVERSCRIPT, catalog_of, source_of, sources_of
from kforge_script.paths import spend_paths
from kforge_script.spans import count, harmless, plain
from kforge_script.tx import PrivateKey, Transaction, kas
from kforge_script.web.trace_data import trace_data

Reply = dict[str, Any]

MAX_INPUT_SIZE = 4_000_000

_VIEWS = {
    "transaction": ("check", "inspect", "steps", "paths"),
    "bytes": ("steps", "inspect", "paths"),
    "template": ("compile", "inspect", "paths"),
    "artifact": ("paths", "inspect"),
    "address": ("inspect",),
}
_NO_ADDRESS = "Type your own value over each grey sample to see the address."
_SAMPLES = {"bool": "false", "sompi": "1", "daa": "36000", "time": "1800000000000"}
# A page has fields where a command has options.
_REWORDED = {
    "choose with --transaction,": "choose one",
    "give --utxos FILE or --node URL": "give its UTXOs under the input",
    "input is not hex": "this is no transaction, script, artifact or template, and is not hex",
    "the compiler in the `kaspa` package": "the compiler that kforge-script installs",
}


def answer(request: str) -> str:
    asked = json.loads(request)
    method: Callable[..., Reply] = examine if asked["method"] == "examine" else example
    return json.dumps(method(**asked["args"]))


def examine(
    text: str,
    view: str = "",
    values: Mapping[str, str] | None = None,
    utxos: str = "",
    contract: str = "",
    transaction: int | None = None,
    index: int | None = None,
    width: int = 100,
) -> Reply:
    """One view of the text, with the others that it has and the fields of a template."""
    reply: Reply = {"views": [], "fields": []}
    os.environ["COLUMNS"] = str(width)
    with TemporaryDirectory() as folder, chdir(folder), captured() as lines:
        try:
            kind, file = _saved("input", text)
            views = _VIEWS[kind]
            reply |= {"kind": kind, "views": views}
            view = reply["view"] = view if view in views else views[0]
            pairs, sampled = [], False
            if kind == "template":
                fields = source_of(file).fields.values()
                reply["fields"] = [[each.name, each.type.name, _sample(each)] for each in fields]
                typed = {name: value for name, value in (values or {}).items() if value.strip()}
                pairs = [f"{name}={typed.get(name, sample)}" for name, _, sample in reply["fields"]]
                sampled = any(each.name not in typed for each in fields if each.role != "option")
            if view == "compile":
                _show_compiled(Covenant(*compile_typed(source_of(file), pairs, None)), sampled)
            else:
                reply |= _run(view, kind, file, pairs, utxos, contract, (index, transaction))
        except KforgeError as error:
            reply["error"] = harmless(str(error))
            for words, ours in _REWORDED.items():
                reply["error"] = reply["error"].replace(words, ours)
    styled = [[[plain(s), "" if isinstance(s, str) else s[1]] for s in line] for line in lines]
    return reply | {"lines": styled}


def _saved(name: str, text: str) -> tuple[str, str]:
    """The kind of the text, and the name of a file that holds it."""
    if len(text) > MAX_INPUT_SIZE:
        raise InputError(f"the playground takes {MAX_INPUT_SIZE:,} characters; install kforge")
    Path(name).write_text(text, encoding="utf-8", errors="replace")
    kind = read_subject(name).kind
    if kind == "template":
        return kind, shutil.move(name, f"{name}.{'sil' if SILVERSCRIPT.search(text) else 'kasm'}")
    return kind, name


def _run(
    view: str,
    kind: str,
    file: str,
    pairs: list[str],
    utxos: str,
    contract: str,
    chosen: tuple[int | None, int | None],
) -> Reply:
    known: dict[str, list[str]] = {"template": [], "artifact": []}
    if contract.strip():
        its_kind, its_file = _saved("contract", contract)
        if its_kind not in known:
            raise InputError("the contract to recognise must be a template or an artifact")
        known[its_kind].append(its_file)
    listing = _saved("utxos", utxos)[1] if utxos.strip() else None
    if view == "steps":
        (index, position), catalog = chosen, catalog_of(*known.values())
        try:
            found = traced(file, catalog, NO_ANSWERS, index, position, listing)
        except ChoiceError:
            found = traced(file, catalog, NO_ANSWERS, index, position or 0, listing)
        return {"trace": trace_data(found, NO_ANSWERS)}
    options: dict[str, Any] = known
    if view == "check":
        check.check(file, utxos=listing, **options)
    elif view == "paths":
        _show_paths(file, pairs, known)
    elif kind in known:
        known[kind].append(file)
        for script in _scripts_in(kind, file, pairs):
            inspect.inspect(f"0x{script.hex()}", **options)
    else:
        inspect.inspect(file, utxos=listing, **options)
    return {}


def _show_compiled(covenant: Covenant, sampled: bool) -> None:
    """A sample key is anyone's, so a script that holds one must not have an address to pay."""
    contract = minable(covenant.contract)
    say((count(len(contract.script), "byte"), "bold"))
    say(contract.script.hex("\n", -40))
    say("\n", (_NO_ADDRESS, "dim") if sampled else str(covenant.address))
    show_amounts(contract)
    say_lines(cost_lines(branch_costs(contract)))


def _show_paths(file: str, pairs: list[str], known: Mapping[str, list[str]]) -> None:
    """The part of an audit that needs no solver."""
    catalog = catalog_of(*known.values())
    for place, found in audit.subjects(file, pairs, None):
        subject = audit.recognised(found, catalog) if isinstance(found, bytes) else found
        paths, complete = spend_paths(subject)
        more = "" if complete else ", and more that were not followed"
        say((audit.title(place, subject), "bold"), f": {count(len(paths), 'path')}{more}")
        say_lines([*path_lines(paths), ()])
    say(("No search for thefts was made. For that, install kforge and run its audit.", "yellow"))


def _scripts_in(kind: str, file: str, pairs: list[str]) -> Iterator[bytes]:
    if kind == "template":
        yield compile_typed(source_of(file), pairs, None)[0].script
    else:
        yield from (each.compile({}).script for each in sources_of(file))


def _sample(field: Field) -> str:
    """A value as it would be typed, so that a template compiles before any has been given."""
    seed = sha256(field.name.encode()).digest()
    key = PrivateKey(seed)
    filler = (seed * (1 + (field.type.size or 0) // 32))[: field.type.size or 4]
    candidates = (key.public.hex(), key.ecdsa.public.hex(), str(key.address), filler.hex())
    for text in (_SAMPLES.get(field.type.name, "1"), *candidates):
        with suppress(InputError):
            field.accept(field.from_text(text))
            return text
    return ""


@cache
def _bet() -> tuple[Transaction, ...]:
    return tuple(play_demo(Terms(stake=kas(1)), "win").transactions)


def _written(tx: Transaction) -> str:
    return json.dumps(write_transaction(tx), indent=1)


def _shipped(name: str) -> str:
    return Path(kforge_templates.__file__).with_name(f"{name}.kasm").read_text(encoding="utf-8")


_EXAMPLES: dict[str, Callable[[], str]] = {
    "win": lambda: _written(_bet()[3]),
    "cheat": lambda: _written(_bet()[2].with_witness(0, 0, bytes(32))),
    "script": lambda: "2 3 OpAdd 6 OpEqual",
    "htlc": lambda: _shipped("htlc"),
    "vault": lambda: _shipped("vault"),
}


def example(name: str) -> Reply:
    return {"text": _EXAMPLES[name]()}
