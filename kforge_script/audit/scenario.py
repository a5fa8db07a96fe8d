"""Transactions in a row: where each script's UTXO comes from, and what a party gains."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from kforge_script.audit.drafts import (
    P2SH,
    Draft,
    DraftSpend,
    Hashes,
    Hashing,
    Lock,
    Party,
    Utxo,
    as_integer,
    invented,
    own_covenant,
)
from kforge_script.audit.encoding import Encoder
from kforge_script.audit.formulas import (
    ALWAYS,
    ZERO,
    Budget,
    Expr,
    all_of,
    choose,
    integer,
    total,
    unknown,
    unknown_condition,
)
from kforge_script.audit.programs import Program
from kforge_script.audit.values import of_bytes, of_text
from kforge_script.chain.ledger import FIRST_SCORE
from kforge_script.paths.ending import Ending
from kforge_script.rules.consensus import MAX_OUTPUTS
from kforge_script.tx import SOMPI_PER_KAS
from kforge_script.tx.transaction import LOCK_TIME_THRESHOLD


class Victim(NamedTuple):
    """A UTXO to rob. With `only`, its first spend takes that path."""

    program: Program
    amount: int
    only: Ending | None = None


class Spendable(NamedTuple):
    """A script's UTXO for a transaction to spend.

    It is a `victim`, the party's `own`, an `output` that a script forced in the transaction before,
    or one that the party `carried` from there by choice.
    """

    kind: str
    program: Program
    optional: bool = False


@dataclass(frozen=True)
class Scenario:
    """Transactions in a row, and what they must satisfy."""

    party: Party
    victim: Victim
    drafts: tuple[Draft, ...] = ()
    hashes: Sequence[Hashing] = ()
    required: Expr = ALWAYS
    latest: Expr = ALWAYS  # the part of that which is about the last transaction

    @property
    def spends(self) -> list[DraftSpend]:
        return [spend for draft in self.drafts for spend in draft.spends]

    @cached_property
    def gain(self) -> Expr:
        return total(each.gain for each in self.drafts)

    @cached_property
    def leak(self) -> Expr:
        """What the party and the miners get, beyond the fees that must be paid."""
        return total(each.leak - each.least_fee for each in self.drafts)

    def then(self, sources: Sequence[Spendable], budget: Budget, amount: Expr | None) -> "Scenario":
        """With one more transaction. `amount` replaces what the victim holds."""
        # A crowd of victims is all alike and stands first, or z3 would try every way to seat it.
        is_crowd = sum(each.kind == "victim" for each in sources) > 2
        hashes, rules, spends = Hashes(self.hashes), list[Expr](), list[DraftSpend]()
        for source in sources:
            own = source.program.hashes_held_of(self.party.public_keys)
            for op, operands in (*source.program.preimages, *own):
                hashes.digest(op, *map(of_bytes, operands))
            text = source.program.new_text(self.victim.program.tail_cuts)
            earlier = len(hashes.made)
            lock = Lock(integer(P2SH), hashes.digest("OpBlake2b", of_text(text)))
            present = unknown_condition() if source.optional else ALWAYS
            if source.kind in ("output", "carried"):
                last = self.drafts[-1]
                made = last.any_output(read=source.kind == "output")
                utxo = made._replace(lock=lock)
                exists = last.has_output(made.output) & made.lock.is_hash(lock.payload)
                new = [each.stand_in for each in hashes.made[earlier:] if not source.optional]
                forced = all_of(~lock.payload.equals(as_integer(each)) for each in new)
                rules.append(present.implies(exists & forced))
            else:
                nth = len(self.spends) + len(spends)
                utxo = self._funded(source.kind, lock, nth, varies=not is_crowd)
                utxo = utxo if amount is None or nth else utxo._replace(amount=amount)
            spends.append(DraftSpend(source.kind, utxo, present, source.program, text))
        draft = Draft(self.party, spends, len(self.drafts), in_order=is_crowd)
        for spend in spends:
            only = self.victim.only if spend is spends[0] and not self.drafts else None
            rules.append(spend.present.implies(Encoder(draft, spend, hashes, budget).passes(only)))
        if self.drafts:
            rules.append(draft.now > self.drafts[-1].now)
        rules += draft.rules()
        latest = all_of(rules)
        drafts, required = (*self.drafts, draft), self.required & latest
        return replace(self, drafts=drafts, hashes=hashes.made, required=required, latest=latest)

    def _funded(self, kind: str, lock: Lock, nth: int, *, varies: bool) -> Utxo:
        """A further victim may be smaller than the first, and share its funding or its covenant."""
        program, held = self.victim.program, self.victim.amount
        covenant = as_integer(program.own_covenant_id or invented("covenant 0"))
        funding, amount = as_integer(invented("funding 0")), integer(held)
        other_covenant = as_integer(invented(f"covenant {nth}"))
        other_funding = as_integer(invented(f"funding {nth}"))
        if kind == "own":
            amount, funding = unknown(SOMPI_PER_KAS, 1_000 * held + SOMPI_PER_KAS), other_funding
            covenant = own_covenant(f"script {nth}")
        elif nth and varies:
            amount = choose(unknown_condition(), held, held // 10 or held)
            covenant = choose(unknown_condition(), covenant, other_covenant)
            funding = choose(unknown_condition(), funding, other_funding)
        covenant = covenant if program.uses_covenant_ids else ZERO
        output, born = integer(nth), integer(FIRST_SCORE)
        if program.named("OpOutpointIndex"):
            output = unknown(0, MAX_OUTPUTS - 1)
        if program.named("OpTxInputDaaScore"):
            born = unknown(FIRST_SCORE, LOCK_TIME_THRESHOLD - 1)
        return Utxo(amount, lock, covenant, funding, output, born)
