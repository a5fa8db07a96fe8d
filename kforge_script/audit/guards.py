"""What keeps a path out of a stranger's hands: signatures, secrets, other coins and payments."""

from functools import cached_property

from kforge_script.audit.choices import settle
from kforge_script.audit.payments import fixed_payments
from kforge_script.paths.ending import Ending, Index
from kforge_script.paths.facts import signed_parts
from kforge_script.paths.terms import (
    COMPUTED,
    HASHES,
    INPUT_COUNT,
    OWN_INDEX,
    SIGNATURE_CHECKS,
    Term,
    exact,
    number,
    pieces,
    term,
    within,
)
from kforge_script.tx import HashType, ScriptPublicKey

_GUESSABLE_SIZE = 8
_NO_OUTPUTS = (HashType.NONE, HashType.NONE_ANYONECANPAY)


class Guards:
    def __init__(self, ending: Ending) -> None:
        self.ending, self.facts = ending, ending.facts
        self.fixed, self._public, self._attested = settle(ending)
        self.payments = fixed_payments(ending, self.fixed)

    @property
    def admits_strangers(self) -> bool:
        return not (self._signatures or self._attested or self._has_secret or self._is_delegated)

    @cached_property
    def _signatures(self) -> list[Term]:
        """The checks of the transaction that a stranger's own keys cannot pass."""
        found = []
        for each in self.ending.held:
            if each.op in SIGNATURE_CHECKS and "FromStack" not in each.op:
                signatures, keys = signed_parts(each)
                if sum(key not in self.fixed for key in keys) < len(signatures):
                    found.append(each)
        return found

    @cached_property
    def outputs_signed(self) -> bool:
        """Whether someone whom the script names approves the outputs."""
        signatures = (one for each in self._signatures for one in signed_parts(each)[0])
        if any(self._hash_type(each) not in _NO_OUTPUTS for each in signatures):
            return True
        covered = {each.op for each in within(self._attested)}
        if {"OpOutpointTxId", "OpTxOutputSpk", "OpTxOutputAmount"} <= covered:
            return True
        return any(self._is_key_script(each) for each in self.companions.values())

    def _hash_type(self, signature: Term) -> int | None:
        last_byte = term("OpSubstr", signature, number(64), number(65))
        known = self.facts.resolved(pieces(signature)[-1]).value
        forced = known or self.facts.resolved(last_byte).value
        return forced[-1] if forced else exact(self.facts.range(last_byte))

    def _is_key_script(self, read: Term) -> bool:
        value = self.facts.resolved(read).value
        if read.op == "OpTxInputSpk" and value is not None:
            return ScriptPublicKey.from_prefixed(value).kind in ("pubkey", "pubkey-ecdsa")
        return read.op == "OpTxInputSpk" and exact(self.ending.sizes[read]) == 36

    @cached_property
    def _has_secret(self) -> bool:
        hashes = self.ending.named(*HASHES)
        hidden = [arg for each in hashes for arg in each.args if arg in self.fixed]
        unknown: dict[Term, int] = {}  # the most bytes of each that a stranger must guess
        for each in within(hidden):
            size = 0 if each in self._public else self.ending.sizes[each][1]
            if each.op not in ("item", "OpTxPayloadSubstr"):
                operands = each.args if each.op in COMPUTED or each.op in HASHES else ()
                size = min(size, sum(unknown[arg] for arg in operands))
            unknown[each] = size
        return any(unknown[each] > _GUESSABLE_SIZE for each in hidden)

    @cached_property
    def companions(self) -> dict[Index, Term]:
        """The other inputs that must be spent too, each with the term that identifies it."""
        ending, found = self.ending, {}
        own = ("OpTxInputSpk", "OpInputCovenantId", "OpOutpointTxId")
        mirrored = {a for a, b in ending.same if b.op in own and ending.is_own(b.args[0])}
        for read in ending.terms:
            index = ending.script_index(read, "Input")
            if read.op in own[1:] and self.facts.truth(self.facts.resolved(read)) is not False:
                index = ending.index(read.args[0])
            if index is None or index == ending.index(OWN_INDEX) or read in mirrored:
                continue
            if read in self.fixed and not (index[0] and index[0].op == "OpCovInputIdx"):
                found[index] = read
        return found

    @cached_property
    def _is_delegated(self) -> bool:
        """Whether another input, which a stranger cannot supply, answers for this spend."""
        ending = self.ending
        for each in ending.named("OpCovInputCount", "OpCovInputIdx"):
            covenant = each.args[0]
            present = each.op == "OpCovInputIdx" or self.facts.range(each)[0] > 0
            if present and covenant in self.fixed and not ending.is_own_covenant(covenant):
                return True
        return bool(self.companions) or any(
            self._follows(claim, holds) for claim, holds in self.facts.claims.items()
        )

    def _follows(self, claim: Term, holds: bool) -> bool:
        """Whether it says that another input of this covenant leads."""
        if claim.op not in ("OpEqual", "OpNumEqual", "OpLessThan"):
            return False
        return holds == (claim.op == "OpLessThan") and any(
            one.op == "OpCovInputIdx" and one.args[0] in self.fixed and self.ending.is_own(other)
            for one, other in (claim.args, claim.args[::-1])
        )

    @cached_property
    def counts_every_input(self) -> bool:
        """Whether the number of inputs is limited, and one condition adds up all their amounts."""
        most = self.facts.range(INPUT_COUNT)[1]
        if most > len(self.ending.named("OpTxInputAmount")):
            return False
        everyone = {(None, index) for index in range(most)}
        for claim in self.facts.claims:
            terms = within([claim]) if claim.weighty else []
            read = {self.ending.index(t.args[0]) for t in terms if t.op == "OpTxInputAmount"}
            if everyone <= read and any(t.op == "OpTxOutputAmount" for t in terms):
                return True
        return False
