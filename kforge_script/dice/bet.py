"""One room's history, followed from its anchor by outpoint and never by address.

Anyone can pay a Room or Game address, set a decoy beside the real output, or rebuild a bare spend
under another id. Only the output at the spending input's own index is the successor.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

from kforge_script.covenant import Covenant
from kforge_script.dice import formulas
from kforge_script.dice.room import Room, revealed
from kforge_script.errors import InputError, RefusedError
from kforge_script.tx import Coin, Outpoint, ScriptPublicKey, Transaction
from kforge_script.tx.signatures import SIGNED_SIZE

Phase = Literal["unfunded", "open", "joined", "revealed", "ended"]
Outcome = Literal[
    "win", "lose", "room-timeout", "player-timeout", "house-timeout", "cancelled", "never-funded"
]

_OUTCOMES: dict[str, Outcome] = {
    "HOUSE_REVEAL_WIN": "win",
    "HOUSE_REVEAL_LOSE": "lose",
    "ROOM_TIMEOUT": "room-timeout",
    "ROOM_CANCEL": "cancelled",
    "PLAYER_REVEAL_TIMEOUT": "player-timeout",
    "HOUSE_REVEAL_TIMEOUT": "house-timeout",
    "ANCHOR_SPENT": "never-funded",
}
TIMEOUTS = {
    "open": "ROOM_TIMEOUT",
    "joined": "PLAYER_REVEAL_TIMEOUT",
    "revealed": "HOUSE_REVEAL_TIMEOUT",
}

_PLAYER_IN_GAME = slice(35, 71)


class Step(NamedTuple):
    """`input` spends the bet's UTXO. The score and block, if known, are those that took it."""

    branch: str
    transaction: Transaction
    input: int
    daa_score: int | None
    block: bytes | None


@dataclass(frozen=True)
class Bet:
    """`coin` holds the pot under `covenant`. Both are None before the funding and after the end.

    A join does not show the player's key. If neither its UTXOs nor its change give it, `player` and
    `covenant` are None until the next step.
    """

    room: Room
    phase: Phase = "unfunded"
    coin: Coin | None = None
    covenant: Covenant | None = None
    player: ScriptPublicKey | None = None
    player_commit: bytes | None = None
    player_seed: bytes | None = None
    house_seed: bytes | None = None
    steps: tuple[Step, ...] = ()

    @property
    def outpoint(self) -> Outpoint | None:
        """What the next step must spend."""
        if self.phase == "unfunded":
            return self.room.anchor
        return self.coin.outpoint if self.coin else None

    @property
    def transactions(self) -> list[Transaction]:
        return [step.transaction for step in self.steps]

    @property
    def outcome(self) -> Outcome | None:
        """From the player's side."""
        return _OUTCOMES.get(self.steps[-1].branch) if self.steps else None

    @property
    def roll(self) -> int | None:
        if self.house_seed is None or self.player_seed is None:
            return None
        return formulas.roll(self.room.game_id, self.house_seed, self.player_seed)

    @property
    def deadline(self) -> int | None:
        """The DAA score from which this phase's timeout is valid, if that is known."""
        if self.phase == "open":
            return self.room.expiry + 1
        if self.coin is None or self.coin.daa_score is None:
            return None
        return self.coin.daa_score + self.window

    @property
    def window(self) -> int:
        """How long the side whose turn it is has to reveal."""
        terms = self.room.terms
        return terms.player_window if self.phase == "joined" else terms.house_window

    def depth(self, now: int) -> int:
        """How long ago the last step was accepted, or −1 if it is not known to have been."""
        score = self.steps[-1].daa_score if self.steps else None
        return -1 if score is None or score > now else now - score

    def joined_by(self, player: ScriptPublicKey, commitment: bytes) -> Self:
        """The next phase, as yet with no UTXO."""
        game = self.room.game(player, commitment)
        return replace(self, phase="joined", covenant=game, player=player, player_commit=commitment)

    def revealed_with(self, player_seed: bytes) -> Self:
        """The next phase, as yet with no UTXO."""
        assert self.covenant
        game = revealed(self.covenant, player_seed)
        return replace(self, phase="revealed", covenant=game, player_seed=player_seed)

    def after(
        self, tx: Transaction, daa_score: int | None = None, block: bytes | None = None
    ) -> Self:
        """The bet once `tx` is accepted. This trusts its scripts to pass; `verify` does not."""
        index = next(
            (i for i, each in enumerate(tx.inputs) if each.outpoint == self.outpoint), None
        )
        if index is None:
            raise InputError(f"transaction {tx.id.hex()} does not spend this bet's UTXO")
        branch, bet = self._opened(tx) if self.phase == "unfunded" else self._spent(tx, index)
        steps = (*self.steps, Step(branch, tx, index, daa_score, block))
        if bet.phase == "ended":
            return replace(bet, coin=None, covenant=None, steps=steps)
        position = 0 if self.phase == "unfunded" else index
        made = tx.outputs[position].script if position < len(tx.outputs) else None
        if made is None or (bet.covenant and made != bet.covenant.lock):
            raise RefusedError(
                f"output {position} of the {branch} is not the Game that it must make"
            )
        return replace(bet, coin=replace(tx.coin(position), daa_score=daa_score), steps=steps)

    def rewound(self, steps: int) -> Self:
        return self.replayed(self.room, self.steps[:steps])

    def amended(self, **facts: Any) -> Self:
        """The bet once more is known of its last step, such as its `daa_score`."""
        return self.replayed(self.room, [*self.steps[:-1], self.steps[-1]._replace(**facts)])

    @classmethod
    def replayed(cls, room: Room, steps: Iterable[Step]) -> Self:
        bet = cls(room)
        for step in steps:
            bet = bet.after(step.transaction, step.daa_score, step.block)
        return bet

    def _opened(self, tx: Transaction) -> tuple[str, Self]:
        if tx.outputs and tx.outputs[0].script == self.room.covenant.lock:
            return "FUNDING", replace(self, phase="open", covenant=self.room.covenant)
        return "ANCHOR_SPENT", replace(self, phase="ended")

    def _spent(self, tx: Transaction, index: int) -> tuple[str, Self]:
        *witness, script = tx.witness(index) or [b""]
        if self.covenant is None:
            player = ScriptPublicKey.from_prefixed(script[_PLAYER_IN_GAME])
            return self.joined_by(player, self.player_commit or b"")._spent(tx, index)
        if not witness:
            return TIMEOUTS[self.phase], replace(self, phase="ended")
        if self.phase == "open":
            if len(witness[0]) == SIGNED_SIZE:
                return "ROOM_CANCEL", replace(self, phase="ended")
            return "DICE_JOIN", self._joined_in(tx, index, witness[0])
        if self.phase == "joined":
            return "PLAYER_REVEAL", self.revealed_with(witness[0])
        ended = replace(self, phase="ended", house_seed=witness[0])
        return self.settlement(witness[0]), ended

    def _joined_in(self, tx: Transaction, index: int, commitment: bytes) -> Self:
        if len(tx.inputs) > 1 and (stake := tx.inputs[1].coin):
            return self.joined_by(stake.script, commitment)
        keys = {output.script for output in tx.outputs if output.script.kind == "pubkey"}
        game = [output.script for output in tx.outputs[index : index + 1]]
        for key in keys:
            with suppress(InputError):  # A stranger's output may hold what is no key.
                if [self.room.game(key, commitment).lock] == game:
                    return self.joined_by(key, commitment)
        return replace(self, phase="joined", covenant=None, player_commit=commitment)

    def settlement(self, house_seed: bytes) -> str:
        """The branch that this seed takes from T1."""
        wins = self.room.player_wins(house_seed, self.player_seed or b"")
        return "HOUSE_REVEAL_WIN" if wins else "HOUSE_REVEAL_LOSE"

    def __repr__(self) -> str:
        return f"Bet({self.room.game_id.hex()}, {self.outcome or self.phase})"
