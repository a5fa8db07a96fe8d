"""Building transactions: coins, fees, budgets, locks and signatures."""

from kforge_script.build.builder import NEW_COVENANT, build, pay
from kforge_script.build.bumping import bump
from kforge_script.build.selection import ChangeForfeitedWarning, InsufficientFundsError
from kforge_script.build.signing import Signature, Spend, sign
from kforge_script.build.vetting import UnknownCovenantWarning

__all__ = [
    "NEW_COVENANT",
    "ChangeForfeitedWarning",
    "InsufficientFundsError",
    "Signature",
    "Spend",
    "UnknownCovenantWarning",
    "build",
    "bump",
    "pay",
    "sign",
]
