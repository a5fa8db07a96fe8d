import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, rule, run_state_machine_as_test

from kforge_script import Template, kas
from kforge_script.audit import audit
from kforge_script.build import build
from kforge_script.chain import find_utxos
from kforge_script.testing import rejected
from kforge_script.testing.stateful import KEYS, LedgerMachine, keys

TOKEN = Template.load("token")


@pytest.fixture
def mint(ledger, carol):
    def mint(*tokens):
        outputs = [each.genesis(kas(4)) for each in tokens]
        tx = build(outputs=outputs, payer=carol, coins=[ledger.fund(carol, kas(20))])
        return ledger.confirm(tx)[: len(tokens)]

    return mint


@pytest.fixture
def token(alice):
    return TOKEN.compile(amount=1_000, owner=alice)


def step(token, coin, branch, signer, *states, others=()):
    """The last successor takes what the fee leaves, and any other 1 KAS."""
    after = [token.successor(coin, kas(1), **state) for state in states]
    spends = [token.unlock(coin, branch, after=after, ownerSig=signer), *others]
    return build(spends, after[:-1], change=after[-1], checked=False)


def test_a_token_is_split_moved_and_merged_and_found_all_along(ledger, mint, token, alice, bob):
    since = ledger.tip()
    [coin] = mint(token)

    def held():
        found = find_utxos(ledger, coin.covenant_id, token, since)
        assert found.complete
        return found

    assert held() == [(held()[0].coin, token)]
    ledger.confirm(step(token, coin, "split", alice, {"amount": 300}, {"amount": 700}))
    (small_coin, small), (large_coin, large) = held()
    ledger.confirm(step(small, small_coin, "transfer", alice, {"owner": bob}))
    _, (bobs_coin, bobs) = held()
    assert bobs.state == {"amount": 300, "owner": bob.public}
    joining = [bobs.unlock(bobs_coin, "delegate", ownerSig=bob)]
    ledger.confirm(step(large, large_coin, "merge", alice, {"amount": 1_000}, others=joining))
    assert [each.covenant for each in held()] == [token]


@pytest.mark.parametrize(
    ("branch", "amounts", "reason"),
    [
        ("transfer", [1_001], "the amount is unchanged"),
        ("split", [500, 501], "the parts add up to the whole"),
        ("split", [-1, 1_001], "each part is positive"),
        ("split", [1_000, 0], "each part is positive"),
    ],
)
def test_one_token_cannot_grow(ledger, mint, token, alice, branch, amounts, reason):
    [coin] = mint(token)
    with rejected(reason):
        ledger.submit(step(token, coin, branch, alice, *({"amount": n} for n in amounts)))


@pytest.mark.parametrize(
    ("branch", "amounts", "reason"),
    [
        ("merge", [2_001], "the whole is the sum of the parts"),
        ("transfer", [1_000], "one token is moved"),
        ("split", [500, 500], "one token is split"),
    ],
)
def test_two_tokens_keep_their_sum(ledger, mint, token, alice, branch, amounts, reason):
    first, second = mint(token, token)
    others = [token.unlock(second, "delegate", ownerSig=alice)]
    states = ({"amount": n} for n in amounts)
    with rejected(reason):
        ledger.submit(step(token, first, branch, alice, *states, others=others))


def test_each_owner_must_sign(ledger, mint, token, alice, bob):
    bobs = token.with_values(owner=bob)
    first, second = mint(token, bobs)
    with rejected("the owner has signed"):
        ledger.submit(step(token, first, "transfer", bob, {"owner": bob}))
    others = [bobs.unlock(second, "delegate", ownerSig=alice)]
    with rejected("the owner has signed"):
        ledger.submit(step(token, first, "merge", alice, {"amount": 2_000}, others=others))


def test_the_successor_is_the_one_declared(ledger, mint, token, alice):
    [coin] = mint(token)
    forged = token.successor(coin, amount=1_001)
    tx = token.spend(coin, "transfer", after=[token], ownerSig=alice, to=forged, checked=False)
    with rejected("amount is 1,001, and must be 1,000"):
        ledger.submit(tx)


def test_no_branch_grows_dearer(cost_snapshot, token):
    assert len(token.costs()) == 4
    cost_snapshot(token)


class Supply(LedgerMachine):
    """Owners and strangers move the token, with sums that are right or off by a little."""

    template, deepest_reorg = TOKEN, 2
    slips, picks = st.sampled_from([0, 0, 1, -1]), st.integers(0, 5)

    @initialize()
    def mint(self):
        self.start(self.template.compile(amount=1_000, owner=KEYS[0]), kas(1_000))

    def pick(self, number):
        held = self.held()
        coin, token = held[number % len(held)]
        return coin, token, next(key for key in KEYS if key.public == token.state["owner"])

    @rule(number=picks, part=st.integers(-2, 1_002), slip=slips, to=keys)
    def split(self, number, part, slip, to):
        coin, token, owner = self.pick(number)
        rest = token.state["amount"] - part + slip
        after = [
            token.successor(coin, coin.amount // 2, amount=part, owner=to),
            token.successor(coin, amount=rest),
        ]
        spend = token.unlock(coin, "split", after=after, ownerSig=owner)
        mined = self.attempt(build, [spend], after[:1], change=after[1])
        assert mined or slip or min(part, rest) <= 0

    @rule(numbers=st.tuples(picks, picks), slip=slips)
    def merge(self, numbers, slip):
        (coin, token, owner), (other_coin, other, other_owner) = map(self.pick, numbers)
        if coin != other_coin:
            total = {"amount": token.state["amount"] + other.state["amount"] + slip}
            others = [other.unlock(other_coin, "delegate", ownerSig=other_owner)]
            assert self.attempt(step, token, coin, "merge", owner, total, others=others) or slip

    @rule(number=picks, signer=keys, to=keys)
    def transfer(self, number, signer, to):
        coin, token, owner = self.pick(number)
        mined = self.attempt(step, token, coin, "transfer", signer, {"owner": to})
        assert mined == (signer is owner)

    @invariant()
    def the_supply_is_fixed(self):
        amounts = [token.state["amount"] for _, token in self.held()]
        assert (sum(amounts), min(amounts) > 0) == (1_000, True), "the supply has changed"


QUICK = settings(
    max_examples=6, stateful_step_count=14, derandomize=True, deadline=None, database=None
)


def test_the_supply_never_changes():
    run_state_machine_as_test(Supply, settings=QUICK)


@pytest.mark.slow
def test_the_audit_finds_nothing(token):
    assert audit(token).findings == ()
