"""Arguments that several commands share."""

from collections.abc import Callable
from typing import Annotated

from cyclopts import Parameter


def at_least(least: int) -> Callable[[object, int | None], None]:
    """A validator. Cyclopts' own are slow to import."""

    def validate(hint: object, value: int | None) -> None:
        if value is not None and value < least:
            raise ValueError(f"Must be >= {least}.")

    return validate


# A path, where `-` is standard input.
File = Annotated[str, Parameter(allow_leading_hyphen=True)]
Json = Annotated[bool, Parameter(name="--json", help="Print JSON, one object to a line.")]
Network = Annotated[str, Parameter(help="mainnet, testnet-10, simnet or devnet.")]
ArmMainnet = Annotated[bool, Parameter(help="Allow real money. Nothing here has been audited.")]
DaaScore = Annotated[
    int | None, Parameter(validator=at_least(0), help="The DAA score at which to judge locks.")
]
Templates = Annotated[
    list[str] | None, Parameter(help="A template of your own to recognise. May be repeated.")
]
Artifacts = Annotated[
    list[str] | None, Parameter(help="A SilverScript ABI artifact to recognise. May be repeated.")
]
