"""Building transactions: UTXOs, fees, budgets, locks and signatures."""

from kforge_script.build.builder import (
    NEW_COVENANT,
    Built,
    ChangeForfeitedWarning,
    UnknownCovenantWarning,
    build,
    pay,
    prepare,
)
from kforge_script.build.rbf import bump
from kforge_script.build.selection import InsufficientFundsError
from kforge_script.build.signing import Signature, Spend, sign

__all__ = [
    "NEW_COVENANT",
    "Built",
    "ChangeForfeitedWarning",
    "InsufficientFundsError",
    "Signature",
    "Spend",
    "UnknownCovenantWarning",
    "build",
    "bump",
    "pay",
    "prepare",
    "sign",
]
