"""The node's refusals: the words of each, and the order in which it looks for them."""

from collections.abc import Iterable

from kforge_script.rules import Problem
from kforge_script.rules.report import Rule

_ANY_SCRIPT_ERROR: Rule = "EvalFalse"

# The node stops at the first of these that fails. Rules with no words are named by our own check.
_WORDS: dict[Rule, str | None] = {
    "SigopCountInV1": None,
    "ComputeBudgetInV0": None,
    "RejectCoinbase": "cannot be added to the mempool",
    "RejectAlreadyAccepted": "already accepted by the consensus",
    "RejectDuplicate": "is already in the mempool",
    "TooManyInputs": "inputs where the max allowed",
    "TooManyOutputs": "outputs where the max allowed",
    "RejectGas": "max allowed per-lane gas",
    "RejectComputeMass": "transaction compute mass of",
    "RejectTransientMass": "transaction transient (storage) mass of",
    "RejectScriptPublicKeyVersion": None,
    "RejectOutputScriptClass": None,
    "RejectDoubleSpendInMempool": "already spent by transaction",
    "RejectRbfNoDoubleSpend": "found no double spending",
    "RejectRbfTooManyDoubleSpendingTransactions": "found more than one double spending",
    "RejectImpossibleOutpoint": "impossible to have a matching UTXO",
    "NoTxInputs": "has no inputs",
    "TooBigSignatureScript": None,
    "TooBigScriptPublicKey": None,
    "TxOutZero": "has zero value",
    "TxOutTooHigh": None,
    "TotalTxOutTooHigh": None,
    "TxDuplicateInputs": "has duplicate inputs",
    "TxHasGas": "zero gas",
    "SubnetworksDisabled": "neither native nor coinbase",
    "UnknownTxVersion": None,
    "CovenantBindingInV0": "has covenant field but",
    "NotFinalized": "is not finalized",
    "RejectDisallowedOrphan": "orphan is disallowed",
    "MassIncomputable": "is incomputable",
    "ImmatureCoinbaseSpend": "spends an immature UTXO",
    "InputAmountTooHigh": None,
    "SpendTooHigh": "while its total inputs amount is",
    "SequenceLockConditionsAreNotMet": "sequence locks conditions was not met",
    "FeerateTooLow": "not greater than the fee rate of the replaced",
    "AuthInputOutOfBounds": None,
    "WrongGenesisCovenantId": None,
    _ANY_SCRIPT_ERROR: None,
    "RejectStorageMass": "transaction storage mass of",
    "RejectInputScriptClass": None,
    "RejectSignatureCount": "signature operations which is more than",
    "RejectInsufficientComputeFee": "for compute mass",
    "RejectInsufficientTransientFee": "for normalized transient mass",
    "RejectMempoolIsFull": "full with transactions",
}
_RANKS = {rule: rank for rank, rule in enumerate(_WORDS)}

ALREADY_KNOWN = ("RejectDuplicate", "RejectAlreadyAccepted")

# These depend on what else the node holds, so that checking the transaction adds nothing to them.
MEMPOOL_RULES = {
    *(*ALREADY_KNOWN, "RejectDoubleSpendInMempool", "FeerateTooLow"),
    *("RejectRbfNoDoubleSpend", "RejectRbfTooManyDoubleSpendingTransactions"),
    *("RejectImpossibleOutpoint", "RejectDisallowedOrphan", "RejectMempoolIsFull"),
}


def rule_in(message: str) -> Rule | None:
    return next((rule for rule, words in _WORDS.items() if words and words in message), None)


def in_node_order(problems: Iterable[Problem]) -> list[Problem]:
    """The first is the one that a node would report."""
    return sorted(problems, key=lambda each: _RANKS.get(each.rule, _RANKS[_ANY_SCRIPT_ERROR]))
