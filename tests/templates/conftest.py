import pytest

from kforge_script import Ledger


@pytest.fixture(params=["memory", "kaspad"])
def ledger(request):
    """Every test here runs on both. Cheats are built unchecked, so that the chain refuses them."""
    return Ledger() if request.param == "memory" else request.getfixturevalue("simnet")
