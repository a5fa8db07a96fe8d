"""From a key to a spent covenant: what `pay`, `deploy`, `spend`, `utxos` and `sign` call."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kforge_script.transact.deployment import Deployment, deploy
    from kforge_script.transact.instance import Instance
    from kforge_script.transact.payments import payment, sweep
    from kforge_script.transact.signing import Review, review
    from kforge_script.transact.spending import spend

__all__ = ["Deployment", "Instance", "Review", "deploy", "payment", "review", "spend", "sweep"]

_MODULES = ("payments", "signing", "instance", "spending", "deployment")  # lightest first


def __getattr__(name: str) -> object:
    # Loaded on first use, so that a payment does not wait for the compilers and the chain.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (import_module(f"{__name__}.{each}") for each in _MODULES)
    return next(getattr(each, name) for each in modules if hasattr(each, name))
