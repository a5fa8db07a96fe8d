"""The list of commands, and how errors become exit statuses."""

import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter

from kforge_script.cli.output import warn
from kforge_script.errors import KforgeError

# Each command's module is imported only when it runs. It returns its exit status, or None for 0.
COMMANDS = {
    "asm": "asm:asm",
    "check": "check:check",
    "convert": "convert:convert",
    "disasm": "asm:disasm",
    "inspect": "inspect:inspect",
    "ketapola": "ketapola:app",
    "key": "key:app",
    "trace": "trace:trace",
}


def _version() -> str:
    from importlib.metadata import version

    return version("kforge-script")


def _app() -> App:
    app = App(
        name="kforge",
        help="Compile, run, spend and explain Kaspa covenants.",
        version=_version,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    for name, target in COMMANDS.items():
        app.command(f"kforge_script.cli.{target}", name=name)
    return app


def run(arguments: Sequence[str]) -> int:
    """0 is yes, 1 no, 2 bad usage or unreadable input, and 3 undecided."""
    try:
        status = _app()(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except CycloptsError as error:
        warn(f"kforge: {error}")
        return 2
    except KforgeError as error:
        warn(f"kforge: {error}")
        return error.status
    except BrokenPipeError:
        # The reader has gone, as after `| head`. Python would complain again on its last flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        warn(f"kforge: {error.filename or 'system error'}: {error.strerror or error}")
        return 2
    except KeyboardInterrupt:
        return 130
    return status or 0


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.exit(run(sys.argv[1:]))
