"""What an audit finds, as plain data, and what each rule says."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from kforge_script.formats import write_transaction
from kforge_script.paths import Path
from kforge_script.tx import Transaction

# Each rule's message, and its usual fix.
RULES = {
    "anyone-can-spend": (
        "the path needs no secret and no signature by a key that the script sets, and leaves "
        "the spender a choice of where the money goes",
        "require a signature, or fix the script and the amount of an output",
    ),
    "front-running": (
        "whoever sees a spend in the mempool can copy its witness into a transaction that pays "
        "them instead",
        "also require the claimant's signature, or put the payee and the next state in what is "
        "hashed",
    ),
    "unpinned-amount": (
        "the path fixes an output's script, but lets the spender keep a part of the money",
        "make the fixed outputs add up to this input's amount, less a small fee",
    ),
    "double-satisfaction": (
        "two UTXOs can both count one output or one check as their own, and the spender keeps "
        "the second",
        "have every path use the output at OpTxInputIndex, or every path one from "
        "OpAuthOutputIdx; or require one input",
    ),
    "takeover": (
        "a stranger can lead the covenant to a state in which it pays them more than they put in",
        "check who may take each step, and every field of the next state that it sets",
    ),
    "fee-burn": (
        "the path lets the money go as a fee, which a miner can keep and anyone can burn",
        "make the fixed outputs add up to this input's amount, less a small fee",
    ),
    "slow-drip": (
        "a stranger keeps a part of the fee allowance, and can do so again at once",
        "have the spender pay the fee from another input, or add a relative lock",
    ),
    "unchecked-splice": (
        "{} becomes part of an output's script, and its width is not fixed; extra bytes would "
        "run as opcodes in the successor",
        "check the width first, as in `OpSize 32 OpEqualVerify`, or set it with OpNum2Bin",
    ),
    "signed-bytes": (
        "{} is compared as a number, and its sign is a bit of a hash; half of all values are "
        "negative, which skews the odds",
        "append a zero byte to the hash bytes first: `0x00 OpCat`",
    ),
    "unenforced-lock-time": (
        "the lock time is compared but not enforced: if every input's sequence is final, the "
        "node ignores it, and the spender can claim any time",
        "use OpCheckLockTimeVerify, which also refuses a final sequence",
    ),
    "unbound-message": (
        "the signed message, {}, does not bind this spend: whoever has seen such a signature "
        "can use it for a transaction of their own",
        "use OpCheckSig, or put this contract's id and the payee in the message",
    ),
    "unspendable": (
        "no path can succeed, so a UTXO paid here is lost: {}",
        "do not fund it; mend that step",
    ),
    "undeclared-path": (
        "the witness {} can spend, and fits no declared branch",
        "declare the branch, or close the path",
    ),
    "dead-branch": (
        "branch {} is declared, and no spend can take it in any state",
        "mend its code or its values, or remove it",
    ),
}


class Theft(NamedTuple):
    """Transactions that the ledger mined, in order and with their UTXOs, and `steps` in words.

    `gain` is in sompi, after fees, unless it is the fee and goes `to_miner`. With `after`, they
    start from the state that insiders reach by those branches, for which the audit cannot sign.
    """

    transactions: tuple[Transaction, ...]
    gain: int
    steps: tuple[str, ...]
    after: tuple[str, ...] = ()
    to_miner: bool = False

    def to_dict(self) -> dict[str, Any]:
        return {
            "transactions": [write_transaction(each) for each in self.transactions],
            "gain": self.gain,
            "steps": list(self.steps),
            "after": list(self.after),
            "toMiner": self.to_miner,
        }


class AuditFinding(NamedTuple):
    """It is proven if it has a `theft`, and otherwise suspected.

    `paths` index the audit's `paths` and then its `later_paths`. `place` is the file and line of
    `offset`, where there is a source.
    """

    rule: str
    message: str
    fix: str
    offset: int | None = None
    paths: tuple[int, ...] = ()
    place: str | None = None
    theft: Theft | None = None

    @property
    def path(self) -> int | None:
        return self.paths[0] if self.paths else None

    def to_dict(self) -> dict[str, Any]:
        proof = {"theft": self.theft.to_dict()} if self.theft else {}
        fields = {name: value for name, value in self._asdict().items() if name != "theft"}
        return fields | {"path": self.path} | proof


def finding(rule: str, offset: int | None = None, subject: object = None) -> AuditFinding:
    message, fix = RULES[rule]
    return AuditFinding(rule, message.format(subject), fix, offset)


class Take(NamedTuple):
    """The most that one party was found to take alone, by these `branches`, and how soon."""

    party: str
    gain: int
    branches: tuple[str, ...] = ()
    waits: tuple[str, ...] = ()


@dataclass(frozen=True)
class Audit:
    """`bounds` says what was searched, and `gaps` why there may be more to find even there.

    `later_paths` exist only in states that the script can reach. `intended` is what its source
    allows strangers.
    """

    paths: tuple[Path, ...]
    findings: tuple[AuditFinding, ...]
    bounds: str
    gaps: tuple[str, ...] = ()
    has_all_paths: bool = True
    later_paths: tuple[Path, ...] = ()
    intended: tuple[str, ...] = ()
    takes: tuple[Take, ...] = ()

    @property
    def complete(self) -> bool:
        return not self.gaps

    @property
    def clean(self) -> bool:
        return self.complete and not self.findings

    def to_dict(self) -> dict[str, Any]:
        return {
            "findings": [each.to_dict() for each in self.findings],
            "complete": self.complete,
            "allPaths": self.has_all_paths,
            "gaps": list(self.gaps),
            "bounds": self.bounds,
            "intended": list(self.intended),
            "takes": [each._asdict() for each in self.takes],
            "paths": [each.to_dict() for each in self.paths],
            "laterPaths": [each.to_dict() for each in self.later_paths],
        }
