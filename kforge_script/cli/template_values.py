"""Compiling a template with the NAME=VALUE arguments of a command."""

from collections.abc import Iterable
from typing import Annotated, Any

from cyclopts import Parameter

from kforge_script.cli.output import say
from kforge_script.contract import Contract, Source
from kforge_script.errors import InputError
from kforge_script.tx import format_kas

Values = Annotated[
    str, Parameter(help="NAME=VALUE. Amounts are in KAS, but a SilverScript int is in sompi.")
]


def compile_typed(
    source: Source, pairs: Iterable[str], network: str | None
) -> tuple[Contract, str]:
    """Compile with values as typed. The network defaults to the first address's, or simnet."""
    values: dict[str, Any] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"a value is NAME=VALUE; {source.name} has {', '.join(source.fields)}")
        if (name := name.strip()) in values:
            raise InputError(f"{name} is given twice")
        values[name] = source.field(name).from_text(text)
    network = source.network_for(values, network)
    return source.compile(values, network), network


def show_amounts(contract: Contract) -> None:
    """Say each amount back, since sompi are easily typed where KAS are meant."""
    fields = contract.source.fields
    amounts = {n: v for n, v in contract.values.items() if fields[n].type.name == "sompi"}
    if amounts:
        say()
    for name, amount in amounts.items():
        say((f"{name} is {format_kas(amount)}", "bold yellow"), f" ({amount:,} sompi)")
