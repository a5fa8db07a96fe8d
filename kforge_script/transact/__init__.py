"""From a key to a spent covenant: what `pay`, `deploy`, `spend`, `utxos` and `sign` call."""

from typing import TYPE_CHECKING

from kforge_script.lazy import exports

if TYPE_CHECKING:
    from kforge_script.transact.deployment import Deployment as Deployment
    from kforge_script.transact.deployment import deploy as deploy
    from kforge_script.transact.instance import Instance as Instance
    from kforge_script.transact.payments import payment as payment
    from kforge_script.transact.payments import sweep as sweep
    from kforge_script.transact.signing import Review as Review
    from kforge_script.transact.signing import review as review
    from kforge_script.transact.spending import spend as spend

# Loaded on first use, so that a payment does not wait for the compilers and the chain.
__all__, __getattr__ = exports(
    __name__,
    {
        "deployment": "Deployment deploy",
        "instance": "Instance",
        "payments": "payment sweep",
        "signing": "Review review",
        "spending": "spend",
    },
)
