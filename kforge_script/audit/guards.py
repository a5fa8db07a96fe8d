"""What a path keeps out of a stranger's hands: who must take part, and where the money goes."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from kforge_script.audit.ending import Ending, Index, subject_of
from kforge_script.audit.facts import signed_parts
from kforge_script.audit.inference import conclusions
from kforge_script.audit.terms import (
    COMPUTED,
    HASHES,
    INPUT_COUNT,
    SIGNATURE_CHECKS,
    Term,
    exact,
    number,
    pieces,
    term,
    within,
)
from kforge_script.engine.ops.oracle import GROTH16
from kforge_script.tx import HashType, ScriptPublicKey

Rule = tuple[Term, tuple[Term, ...]]

_GUESSABLE_SIZE = 8
_BINDING_SIZE = 16  # this much of a hash or a key settles the rest
_CLOCKS = ("OpTxInputIndex", "OpTxLockTime", "OpChainblockSeqCommit")
_SPENDERS_OWN = ("OpTxInputScriptSigSubstr", "OpTxInputScriptSigLen", "OpAuthOutputCount")
_REVERSIBLE = ("OpCat", "OpNum2Bin", "OpBin2Num", "OpInvert", "OpNegate")
_NO_OUTPUTS = (HashType.NONE, HashType.NONE_ANYONECANPAY)


class Payment(NamedTuple):
    """An output whose script, seen through `read`, must be `payee` if that is known."""

    output: Index
    read: Term
    payee: Term | None


class Guards:
    def __init__(self, ending: Ending) -> None:
        self.ending, self.facts = ending, ending.facts
        given = dict.fromkeys(filter(self._is_given, ending.terms), 1)
        rules, openings = list(self._rules()), list(self._openings())
        # A script that an input is locked to is no secret, though it is shown by its hash.
        locks = set(within(b for a, b in ending.same if self.script_index(a, "Input")))
        known = [rule for rule in openings if rule[1][0] in locks]
        self.public = conclusions(given, rules + known).keys()
        attested = given | dict.fromkeys(self._attested(conclusions(given, rules + openings)), 1)
        self.fixed = conclusions(attested, rules + openings).keys()

    def _is_given(self, of: Term) -> bool:
        if of.value is not None or of.op in _CLOCKS or self.ending.is_own_code(of):
            return True
        if subject_of(of) == "input" and len(of.args) == 1 and self._is_trusted(of):
            return True
        return of.op not in SIGNATURE_CHECKS and exact(self.facts.range(of)) is not None

    def _is_trusted(self, read: Term) -> bool:
        """Whether it reads this coin, or one that the same covenant id vouches for."""
        base, _ = self.ending.index(read.args[0])
        if base and base.op == "OpCovInputIdx":
            return True
        return read.op not in _SPENDERS_OWN and self.ending.is_own(read.args[0])

    def _rules(self) -> Iterator[Rule]:
        for one, other in self.ending.same:
            yield one, (other,)
        for each in self.ending.terms:
            op, args = each.op, each.args
            if op in COMPUTED or op in HASHES:
                yield each, args
            elif subject_of(each) == "input" and args[1:] and self._is_trusted(each):
                yield each, args[1:]
            if op in _REVERSIBLE:
                yield from ((arg, (each,)) for arg in args)
            elif op in ("OpAdd", "OpSub", "OpXor"):
                yield from ((args[0], (each, args[1])), (args[1], (each, args[0])))
            elif op == "OpSubstr" and args[0].op in HASHES and each.size[0] >= _BINDING_SIZE:
                yield args[0], (each,)

    def _openings(self) -> Iterator[Rule]:
        return ((arg, (each,)) for each in self.ending.named(*HASHES) for arg in each.args)

    def _attested(self, fixed: dict[Term, int]) -> Iterator[Term]:
        """What a known key has signed, or a known circuit has proved."""
        for each in self.ending.held:
            if "FromStack" in each.op and each.args[2] in fixed:
                yield from (each, each.args[1])
            elif each.op == "OpZkPrecompile":
                groth16 = each.args[-1].value == GROTH16
                if each.args[-2 if groth16 else -4] in fixed:  # the verifying key, or the image
                    yield from (each, *(each.args[:-3] if groth16 else each.args[4:5]))

    def script_index(self, read: Term, side: str) -> Index | None:
        """The input or output, if this is its script or enough of it to name the owner."""
        whole = read.args[0] if read.op == "OpSubstr" else read
        if whole.op not in (f"OpTx{side}Spk", f"OpTx{side}SpkSubstr"):
            return None
        enough = read.op == f"OpTx{side}Spk" or self.ending.sizes[read][1] >= _BINDING_SIZE
        return self.ending.index(whole.args[0]) if enough else None

    @cached_property
    def signatures(self) -> list[Term]:
        """The checks of the transaction that a stranger's own keys cannot pass."""
        found = []
        for each in self.ending.held:
            if each.op in SIGNATURE_CHECKS and "FromStack" not in each.op:
                signatures, keys = signed_parts(each)
                if sum(key not in self.fixed for key in keys) < len(signatures):
                    found.append(each)
        return found

    @cached_property
    def attestations(self) -> list[Term]:
        return list(self._attested(dict.fromkeys(self.fixed, 1)))

    @cached_property
    def outputs_signed(self) -> bool:
        """Whether someone whom the script names approves the outputs."""
        signatures = (one for each in self.signatures for one in signed_parts(each)[0])
        if any(self._hash_type(each) not in _NO_OUTPUTS for each in signatures):
            return True
        covered = {each.op for each in within(self.attestations)}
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
    def has_secret(self) -> bool:
        for each in self.ending.named(*HASHES):
            hidden = sum(
                {arg.items for arg in each.args if arg in self.fixed and arg not in self.public}
            )
            room = sum(
                self.ending.sizes[i][1]
                for i in self.ending.items
                if i.items & hidden and i not in self.public
            )
            if room > _GUESSABLE_SIZE:
                return True
        return bool(self.attestations)

    @cached_property
    def companions(self) -> dict[Index, Term]:
        """The other inputs that must be spent too, each with the term that identifies it."""
        ending, found = self.ending, {}
        own = ("OpTxInputSpk", "OpInputCovenantId", "OpOutpointTxId")
        mirrored = {a for a, b in ending.same if b.op in own and ending.is_own(b.args[0])}
        for read in ending.terms:
            index = self.script_index(read, "Input")
            if read.op in own[1:] and self.facts.truth(self.facts.resolved(read)) is not False:
                index = ending.index(read.args[0])
            if index is None or index == ending.index(term("OpTxInputIndex")) or read in mirrored:
                continue
            if read in self.fixed and not (index[0] and index[0].op == "OpCovInputIdx"):
                found[index] = read
        return found

    @cached_property
    def is_delegated(self) -> bool:
        """Whether another input, which a stranger cannot supply, answers for this spend."""
        ending = self.ending
        for each in ending.named("OpCovInputCount", "OpCovInputIdx"):
            covenant = each.args[0]
            present = each.op == "OpCovInputIdx" or self.facts.range(each)[0] > 0
            if present and covenant in self.fixed and not self.is_own_covenant(covenant):
                return True
        return bool(self.companions) or any(
            self._follows(claim, holds) for claim, holds in self.facts.claims.items()
        )

    def _follows(self, claim: Term, holds: bool) -> bool:
        """Whether it says that another input of this covenant leads."""
        if claim.op not in ("OpEqual", "OpNumEqual", "OpLessThan"):
            return False
        return holds == (claim.op == "OpLessThan") and any(
            one.op == "OpCovInputIdx" and self.ending.is_own(other)
            for one, other in (claim.args, claim.args[::-1])
        )

    def is_own_covenant(self, covenant: Term) -> bool:
        equals = [covenant, *(b for a, b in self.ending.same if a is covenant)]
        return any(self.ending.reads_own(each, "OpInputCovenantId") for each in equals)

    @cached_property
    def output_scripts(self) -> list[Payment]:
        """Every output script that must equal something, whoever chooses that."""
        found = ((self.script_index(a, "Output"), a, b) for a, b in self.ending.same)
        return [Payment(index, read, payee) for index, read, payee in found if index]

    def scripts_in(self, payee: Term) -> list[Term]:
        """The redeem scripts whose hashes are part of an output's script."""
        parts = (self.ending.aliases.get(each, each) for each in pieces(payee))
        return [each.args[0] for each in parts if each.op == "OpBlake2b"]

    @cached_property
    def payments(self) -> list[Payment]:
        """The outputs that go to a fixed script, or to a successor with fixed code."""
        found: dict[Index, Payment] = {}
        for each in self.output_scripts:
            scripts = self.scripts_in(each.payee) if each.payee else []
            parts = (part for script in scripts for part in pieces(script))
            if each.read in self.fixed or any(part in self.fixed for part in parts):
                found.setdefault(each.output, each)
        for read in self.ending.named("OpTxOutputSpk", "OpTxOutputSpkSubstr", "OpSubstr"):
            if read in self.fixed and (index := self.script_index(read, "Output")):
                found.setdefault(index, Payment(index, read, None))
        return list(found.values())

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
