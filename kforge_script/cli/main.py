"""The list of commands, and how errors become exit statuses."""

import os
import re
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn, get_args

from cyclopts import App, CycloptsError, Parameter, Token, convert

from kforge_script.cli.output import warn
from kforge_script.errors import InputError, KforgeError, key_in

# Each command's module is imported only when it runs. It returns its exit status, or None for 0.
COMMANDS = {
    "asm": "asm:asm",
    "audit": "audit:audit",
    "check": "check:check",
    "combine": "cosigning:combine",
    "compile": "compile:compile_template",
    "convert": "convert:convert",
    "deploy": "covenants:deploy",
    "dice": "dice:app",
    "disasm": "asm:disasm",
    "inspect": "inspect:inspect",
    "ketapola": "ketapola:app",
    "key": "key:app",
    "pay": "pay:pay",
    "send": "send:send",
    "sign": "cosigning:sign",
    "simnet": "simnet:simnet",
    "spend": "covenants:spend",
    "trace": "trace:trace",
    "utxos": "utxos:utxos",
    "web": "web:web",
}

CRASHED = 70  # EX_SOFTWARE


def _version() -> str:
    from importlib.metadata import version

    return version("kforge-script")


def _strictly(hint: Any, tokens: Sequence[Token]) -> Any:
    """Left to itself, Cyclopts would round 1.5 to a whole number."""
    if int in (hint, *get_args(hint)) and not re.fullmatch(r"-?[0-9_]{1,40}", tokens[0].value):
        raise ValueError("it must be a whole number")
    if Path in (hint, *get_args(hint)) and key_in(tokens[0].value):
        raise ValueError("it looks like a key, where a name is needed")
    return convert(hint, tokens)


def _app() -> App:
    app = App(
        name="kforge",
        help="Compile, run, spend and explain Kaspa covenants.",
        version=_version,
        default_parameter=Parameter(negative=(), converter=_strictly),
        result_action="return_value",
    )
    for name, target in COMMANDS.items():
        app.command(f"kforge_script.cli.{target}", name=name)
    return app


def _load_for_help(app: App, arguments: Sequence[str]) -> None:
    """A list of commands can describe only those that have been imported."""
    for word in arguments:
        if word.startswith("-") or word not in app:
            break
        app = app[word]
    for name in list(app):
        app[name]


def run(arguments: Sequence[str]) -> int:
    """0 is yes, 1 no, 2 bad usage or unreadable input, and 3 undecided."""
    try:
        app = _app()
        _load_for_help(app, arguments)
        status = app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except CycloptsError as error:
        return _report(InputError(str(error)))
    except KforgeError as error:
        return _report(error)
    except BrokenPipeError:
        # The reader has gone, as after `| head`. Python would complain again on its last flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return _report(InputError(f"{error.filename or 'system error'}: {error.strerror or error}"))
    except MemoryError:
        return _report(InputError("out of memory; the input is too large for this machine"))
    except KeyboardInterrupt:
        return 130
    return status or 0


def _report(error: KforgeError) -> int:
    warn(f"kforge: {error}")
    return error.status


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        # Windows would write a file or a pipe in its ANSI code page.
        encoding = None if stream.isatty() else "utf-8"
        stream.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]
    warnings.showwarning = lambda message, *where, **rest: warn(f"kforge: {message}")
    try:
        status = run(sys.argv[1:])
    except Exception:
        import traceback

        warn(f"{traceback.format_exc()}kforge: this is a fault in kforge, and no verdict")
        status = CRASHED
    sys.exit(status)
