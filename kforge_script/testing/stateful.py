"""A base for Hypothesis state machines that play on a ledger. It needs `hypothesis`."""

from collections.abc import Callable
from typing import Any

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

from kforge_script.build import build
from kforge_script.chain import Held, Ledger, find_utxos
from kforge_script.covenant import Covenant
from kforge_script.errors import RefusedError
from kforge_script.tx import SOMPI_PER_KAS, Coin, PrivateKey, Transaction


class _FixedKey(PrivateKey):
    """The same in every run, so that a failing example reads and replays. Never send it money."""

    def __repr__(self) -> str:
        return f"KEYS[{[key.public for key in KEYS].index(self.public)}]"


KEYS = tuple(_FixedKey(bytes([number]) * 32) for number in (1, 2, 3))
keys = st.sampled_from(KEYS)


class LedgerMachine(RuleBasedStateMachine):
    """Add rules that `attempt` honest and dishonest spends, and invariants over `held`.

    Time passes between your rules, by up to `longest_wait`. With `deepest_reorg` above zero, blocks
    are undone too, though never the start of the covenant.
    """

    longest_wait = 1_000
    deepest_reorg = 0

    def __init__(self) -> None:
        super().__init__()
        self.ledger = Ledger()
        self._final_score = self.ledger.daa_score()
        self._started: list[tuple[bytes, Covenant]] = []

    def start(self, covenant: Covenant, amount: int) -> Coin:
        """Fund a covenant under a new covenant id."""
        purse = [self.ledger.fund(KEYS[0], amount + SOMPI_PER_KAS)]
        funding = build(outputs=[covenant.genesis(amount)], payer=KEYS[0], coins=purse)
        coin = self.ledger.confirm(funding)[0]
        self._final_score = self.ledger.daa_score()
        self._started.append((coin.covenant_id or b"", covenant))
        return coin

    def held(self) -> list[Held]:
        """The present UTXOs of all that was started, oldest first."""
        return [each for args in self._started for each in find_utxos(self.ledger, *args)]

    def attempt(self, make: Callable[..., Transaction], /, *arguments: Any, **options: Any) -> bool:
        """Whether the transaction that this call makes is mined. A refusal is no error."""
        try:
            self.ledger.confirm(make(*arguments, **options))
        except RefusedError:
            return False
        return True

    @rule(data=st.data())
    def wait(self, data: st.DataObject) -> None:
        self.ledger.advance(data.draw(st.integers(1, self.longest_wait), label="scores"))

    @precondition(lambda self: self.deepest_reorg and self.ledger.daa_score() > self._final_score)
    @rule(data=st.data())
    def reorg(self, data: st.DataObject) -> None:
        deepest = min(self.deepest_reorg, self.ledger.daa_score() - self._final_score)
        self.ledger.reorg(data.draw(st.integers(1, deepest), label="depth"))
