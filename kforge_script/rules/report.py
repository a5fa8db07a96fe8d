"""What a check finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final, Literal, NamedTuple

from kforge_script.engine import Run
from kforge_script.errors import RefusedError
from kforge_script.script import ErrorCode
from kforge_script.tx import Mass, Transaction
from kforge_script.tx.mass import size_of
from kforge_script.tx.signatures import awaited, signatures_in, with_placeholders

Verdict = Literal["accept", "reject", "undecided"]

MISSING_SIGNATURES: Final = "MissingSignatures"

# The node's `TxRuleError`, `RuleError` and `NonStandardError`.
NodeRule = Literal[
    "AuthInputOutOfBounds", "ComputeBudgetInV0", "CovenantBindingInV0", "FeerateTooLow",
    "ImmatureCoinbaseSpend", "InputAmountTooHigh", "MassIncomputable", "NoTxInputs", "NotFinalized",
    "RejectAlreadyAccepted", "RejectCoinbase", "RejectComputeMass", "RejectDisallowedOrphan",
    "RejectDoubleSpendInMempool", "RejectDuplicate", "RejectGas", "RejectImpossibleOutpoint",
    "RejectInputScriptClass", "RejectInsufficientComputeFee", "RejectInsufficientTransientFee",
    "RejectMempoolIsFull", "RejectOutputScriptClass", "RejectRbfNoDoubleSpend",
    "RejectRbfTooManyDoubleSpendingTransactions", "RejectScriptPublicKeyVersion",
    "RejectSignatureCount", "RejectStorageMass", "RejectTransientMass",
    "SequenceLockConditionsAreNotMet", "SigopCountInV1", "SpendTooHigh", "SubnetworksDisabled",
    "TooBigScriptPublicKey", "TooBigSignatureScript", "TooManyInputs", "TooManyOutputs",
    "TotalTxOutTooHigh", "TxDuplicateInputs", "TxHasGas", "TxOutTooHigh", "TxOutZero",
    "UnknownTxVersion", "WrongGenesisCovenantId",
]  # fmt: skip
OwnRule = Literal[
    "Assumption", "MissingCoins", "MissingCovenantId", "MissingFields", "MissingSignatures",
    "NodeRefused", "NotRun",
]  # fmt: skip
Rule = ErrorCode | NodeRule | OwnRule


class Problem(NamedTuple):
    """A rule that fails, under the node's name for it, or a question that stays open.

    No block may break a `consensus` rule. Nodes do not pass on what breaks a `relay` rule.
    """

    rule: Rule
    message: str
    kind: Literal["consensus", "relay", "undecided"] = "consensus"
    input: int | None = None


class InputReport(NamedTuple):
    """`run` is None where the script could not be run. In version 0 the budget is a sigop count."""

    run: Run | None = None
    compute_budget: int | None = None

    @property
    def error(self) -> ErrorCode | None:
        return self.run.error if self.run else None

    @property
    def script_units(self) -> int | None:
        return self.run.script_units if self.run else None


@dataclass(frozen=True, repr=False)
class Report:
    """`signed_mass` is the mass once the awaited signatures, and the budget for them, are there."""

    transaction: Transaction
    mass: Mass
    problems: tuple[Problem, ...]
    inputs: tuple[InputReport, ...]
    signed_mass: Mass | None = None

    @property
    def faults(self) -> list[Problem]:
        """The problems that are certain. A lock that may yet mature is not among them."""
        return [problem for problem in self.problems if problem.kind != "undecided"]

    @property
    def verdict(self) -> Verdict:
        if self.faults:
            return "reject"
        return "undecided" if self.problems else "accept"

    @property
    def fee(self) -> int | None:
        return self.transaction.fee

    @property
    def minimum_fee(self) -> int:
        return (self.signed_mass or self.mass).minimum_fee

    @property
    def fee_rate(self) -> float | None:
        """Sompi a gram, as the float that the node compares for priority and replacement."""
        fee, mass = self.fee, self.signed_mass or self.mass
        if fee is None or mass.storage is None or not mass.ranked:
            return None
        return float(fee) / mass.ranked

    @property
    def signatures(self) -> list[tuple[int, int]]:
        """How many signatures each input has, and how many it is to have."""
        inputs = with_placeholders(self.transaction).inputs
        counts = [
            (len(signatures_in(each)), len(awaited(each.signature_script))) for each in inputs
        ]
        return [(made, made + missing) for made, missing in counts]

    def to_dict(self) -> dict[str, Any]:
        """The id and the hash are None where a field that they cover is missing."""
        tx = self.transaction
        counted = all(each.sig_op_count is not None for each in tx.inputs)
        counted = counted and "computeBudget" not in tx.omitted
        hashable = counted and tx.storage_mass is not None and not tx.incomplete
        return {
            "id": None if tx.incomplete else tx.id.hex(),
            "hash": tx.hash.hex() if hashable else None,
            "size": size_of(tx),
            "verdict": self.verdict,
            "mass": self.mass._asdict(),
            "fee": self.fee,
            "minimumFee": self.minimum_fee,
            "feeRate": self.fee_rate,
            "problems": [problem._asdict() for problem in self.problems],
            "inputs": [
                {
                    "error": each.error,
                    "scriptUnits": each.script_units,
                    "computeBudget": each.compute_budget,
                    "signatures": made,
                    "signaturesNeeded": needed,
                }
                for each, (made, needed) in zip(self.inputs, self.signatures, strict=True)
            ],
        }

    def __getitem__(self, field: str) -> Any:
        """A field as `kforge check --json` names it."""
        return self.to_dict()[field]

    def __repr__(self) -> str:
        rules = "".join(f", {problem.rule}" for problem in self.problems)
        return f"Report({self.verdict}{rules})"


class RejectedError(RefusedError):
    """A transaction that the node refuses, or would."""

    def __init__(self, transaction: Transaction, problems: Sequence[Problem]) -> None:
        super().__init__("; ".join(f"{each.message} ({each.rule})" for each in problems))
        self.transaction = transaction
        self.problems = tuple(problems)
