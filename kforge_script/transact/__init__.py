"""From a key to a spent covenant: what `pay`, `deploy`, `spend`, `utxos` and `sign` call."""

from kforge_script.transact.deployment import Deployment, deploy
from kforge_script.transact.instance import Instance
from kforge_script.transact.payments import payment
from kforge_script.transact.signing import Review, review
from kforge_script.transact.spending import spend

__all__ = ["Deployment", "Instance", "Review", "deploy", "payment", "review", "spend"]
