"""Arguments that several commands share."""

from typing import Annotated

from cyclopts import Parameter, validators

# A path, where `-` is standard input.
File = Annotated[str, Parameter(allow_leading_hyphen=True)]
Json = Annotated[bool, Parameter(name="--json", help="Print JSON, one object to a line.")]
Network = Annotated[str, Parameter(help="mainnet, testnet-10, simnet or devnet.")]
ArmMainnet = Annotated[bool, Parameter(help="Allow real money. Nothing here has been audited.")]
DaaScore = Annotated[
    int | None,
    Parameter(validator=validators.Number(gte=0), help="The DAA score at which to judge locks."),
]
Templates = Annotated[
    list[str] | None, Parameter(help="A template of your own to recognise. May be repeated.")
]
Artifacts = Annotated[
    list[str] | None, Parameter(help="A SilverScript ABI artifact to recognise. May be repeated.")
]
