import pytest

from kforge_script import Template, kas
from kforge_script.errors import InputError
from kforge_script.testing.snapshots import CostSnapshot


def lock(padding):
    text = f"branch go(n: int64)\n0x{'ab' * padding} OpDrop OpDepth 1 OpEqual OpNip"
    return Template.parse(text, "lock").compile()


def test_growth_fails_until_it_is_accepted(tmp_path):
    compare, update = CostSnapshot(tmp_path, update=False), CostSnapshot(tmp_path, update=True)
    with pytest.raises(AssertionError, match="--kforge-update-costs"):
        compare(lock(20))
    update(lock(20))
    compare(lock(20))
    compare(lock(19))
    with pytest.raises(AssertionError, match=r"go\(n\), at least: compute mass was (\d+), and is"):
        compare(lock(21))
    update(lock(21))
    compare(lock(21))


def test_a_transaction_needs_a_name(tmp_path, ledger, alice):
    def spend(covenant):
        return covenant.spend(ledger.fund(covenant, kas(1)), "go", n=1, to=alice.address)

    with pytest.raises(InputError, match="a name"):
        CostSnapshot(tmp_path, update=True)(spend(lock(20)))
    CostSnapshot(tmp_path, update=True)(spend(lock(20)), "go")
    with pytest.raises(AssertionError, match="fee was"):
        CostSnapshot(tmp_path, update=False)(spend(lock(21)), "go")
