"""What a path's terms show to keep it from strangers: signatures, secrets, inputs and payees."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from kforge_script.engine.ops.oracle import GROTH16
from kforge_script.paths.ending import BINDING_SIZE, Ending, Index
from kforge_script.paths.facts import signed_parts
from kforge_script.paths.terms import (
    COMPUTED,
    HASHES,
    LARGEST,
    MESSAGE_CHECKS,
    OWN_INDEX,
    SIGNATURE_CHECKS,
    SLICES,
    Term,
    exact,
    number,
    pieces,
    subject_of,
    term,
    within,
)
from kforge_script.tx import HashType, ScriptPublicKey
from kforge_script.tx.parts import STANDARD_FORMS

GUESSABLE_SIZE = 8  # a preimage with no more unknown bytes than this is no secret

# The first term is settled once all the others are.
Rule = tuple[Term, tuple[Term, ...]]

_SPENDERS_OWN = (
    *("OpTxInputScriptSigSubstr", "OpTxInputScriptSigLen"),
    *("OpTxInputSeq", "OpAuthOutputCount"),
)
_REVERSIBLE = ("OpCat", "OpNum2Bin", "OpBin2Num", "OpInvert", "OpNegate")
_NO_OUTPUTS = (HashType.NONE, HashType.NONE_ANYONECANPAY)
_KEY_LOCKS = [[head, None, tail] for head, _, tail in STANDARD_FORMS.values()]


class Payment(NamedTuple):
    """An output whose script, seen through `read`, must be `payee` if that is known."""

    output: Index
    read: Term
    payee: Term | None


class Guards:
    """`fixed` terms are not the spender's to choose, and anyone can work out the public ones.

    The `attested` ones are signed by a known key, or proved by a known circuit. The `trusted`
    ones count as fixed and public, whatever the path shows.
    """

    def __init__(self, ending: Ending, trusted: Iterable[Term] = ()) -> None:
        self.ending, self.facts = ending, ending.facts
        given = [*trusted, *(each for each in ending.terms if _is_given(ending, each))]
        rules = list(_rules(ending))
        openings: list[Rule] = [(arg, (e,)) for e in ending.named(*HASHES) for arg in e.args]
        openings += _merged_openings(ending) if ending.state.merged else ()
        shown = _shown_hashes(ending)
        self._public = _conclusions(given, rules + [e for e in openings if e[1][0] in shown])
        self.fixed = _conclusions(given, rules + openings)
        if attested := list(_attested(ending, self.fixed)):
            self.fixed = _conclusions([*self.fixed, *attested], rules + openings)
        self.attested = list(_attested(ending, self.fixed))
        self.payments = _fixed_payments(ending, self.fixed)

    @property
    def admits_strangers(self) -> bool:
        return not (self.signatures or self.attested or self.has_secret or self.is_delegated)

    @property
    def admits_copiers(self) -> bool:
        """Whether whoever sees a spend, as all do in the mempool, can use its witness too."""
        return not (self.outputs_signed or self.is_delegated)

    @property
    def is_replayable(self) -> bool:
        """Whether the search can tell what a copier gains, though it cannot see the witness."""
        # A merged path may stand for some that are signed and some that are not.
        is_unsure = not self.has_secret or self.ending.named(*SIGNATURE_CHECKS)
        if not self.admits_copiers or (self.ending.state.merged and is_unsure):
            return False
        # A bare message has its lint, and a circuit is trusted to say who may spend.
        return bool(self.payments) or not (self.admits_strangers or self.attested)

    @property
    def may_have_secret(self) -> bool:
        """Whether it hashes what a spender shows, or checks a message, settled or not."""
        checks = set(self.ending.named(*HASHES, *MESSAGE_CHECKS)) - set(self.ending.script_hashes)
        return any(
            each.op in ("item", "OpTxPayloadSubstr")
            # A witness is counted from the start of a signature script, and code from its end.
            or (each.op == "OpTxInputScriptSigSubstr" and each.args[1].value is not None)
            for each in within(checks)
        )

    @property
    def has_free_state(self) -> bool:
        """Whether the spender chooses a part of a successor."""
        scripts = (one for each in self.payments for one in successors(self.ending, each))
        return not all(self.fixed.issuperset(pieces(each)) for each in scripts)

    def pins(self, read: Term) -> bool:
        """Whether the script fixes the payee of the output that this term reads."""
        return any(each.output == self.ending.index(read.args[0]) for each in self.payments)

    @property
    def has_short_payee(self) -> bool:
        """Whether so little of an output's script is fixed that a stranger could find a match."""
        cuts = self.ending.named("OpTxOutputSpkSubstr", "OpSubstr")
        return any(
            each in self.fixed and not self.ending.script_index(each, "Output")
            for each in cuts
            if each.whole.op.startswith("OpTxOutputSpk")
        )

    @cached_property
    def signatures(self) -> list[Term]:
        """The checks of the transaction that a stranger's own keys cannot pass."""
        found = []
        for each in self.ending.held:
            if each.op in SIGNATURE_CHECKS and each.op not in MESSAGE_CHECKS:
                signatures, keys = signed_parts(each)
                if sum(key not in self.fixed for key in keys) < len(signatures):
                    found.append(each)
        return found

    @cached_property
    def outputs_signed(self) -> bool:
        """Whether someone whom the script names approves the outputs."""
        signatures = (one for each in self.signatures for one in signed_parts(each)[0])
        if any(self._hash_type(each) not in _NO_OUTPUTS for each in signatures):
            return True
        covered = {each.op for each in within(self.attested)}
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
        def is_known(of: Term) -> bool:
            may_hide = of.op in ("item", "OpTxPayloadSubstr", *HASHES) or of.op in COMPUTED
            return of in self._public or not may_hide

        hidden = [arg for e in self.ending.named(*HASHES) for arg in e.args if arg in self.fixed]
        return any(size > GUESSABLE_SIZE for size in bytes_to_guess(self.ending, hidden, is_known))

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
    def is_delegated(self) -> bool:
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


def bytes_to_guess(
    ending: Ending, roots: Sequence[Term], is_known: Callable[[Term], bool]
) -> list[int]:
    """For each root, the most bytes of it that the known terms leave open."""
    sizes: dict[Term, int] = {}
    for each in within(roots):
        sizes[each] = 0 if is_known(each) else ending.sizes[each][1]
        if each.op in COMPUTED or each.op in HASHES:
            sizes[each] = min(sizes[each], sum(sizes[arg] for arg in each.args))
    return [sizes[each] for each in roots]


def _is_given(ending: Ending, of: Term) -> bool:
    if of.value is not None or of is OWN_INDEX or of.op == "OpChainblockSeqCommit":
        return True
    known = of.op not in SIGNATURE_CHECKS and exact(ending.facts.range(of)) is not None
    return known or ending.is_own_code(of)


def _shown_hashes(ending: Ending) -> set[Term]:
    """Hashes that hide nothing: of an input's script, or equal to one that the script works out."""
    locks = within(b for a, b in ending.same if ending.script_index(a, "Input"))
    worked_out = (a for a, b in ending.same if b.value is not None and b in ending.state.made)
    return {*locks, *worked_out}


def _merged_openings(ending: Ending) -> Iterator[Rule]:
    """The items that a merged value settles on both its paths, as a Merkle root does its leaf."""
    masks: dict[Term, int] = defaultdict(int)
    for each in ending.terms:
        if each.op == "item":
            masks[each] = each.items
        elif each.op in HASHES or each.op in _REVERSIBLE:
            masks[each] = masks[each.args[0]] | masks[each.args[-1]]
        elif each.op == "either":
            masks[each] = masks[each.args[0]] & masks[each.args[1]]
            yield from ((item, (each,)) for item in ending.items if item.items & masks[each])


def _rules(ending: Ending) -> Iterator[Rule]:
    yield from ((one, (other,)) for one, other in ending.same)
    for each in ending.terms:
        if each.op in COMPUTED or each.op in HASHES:
            yield each, each.args
            yield from _partial_rules(ending, each)
        elif subject_of(each) == "input":
            yield from _coin_rules(ending, each)


def _partial_rules(ending: Ending, result: Term) -> Iterator[Rule]:
    """What a result says of its operands, and what follows from only some of them."""
    op, args = result.op, result.args
    if op in _REVERSIBLE:
        yield from ((arg, (result,)) for arg in args)
    elif op in ("OpAdd", "OpSub", "OpXor"):
        yield from ((args[0], (result, args[1])), (args[1], (result, args[0])))
    elif op == "OpSubstr" and ending.sizes[result][0] >= BINDING_SIZE:
        # To pick a key from a fixed list is not to choose one.
        yield result, args[:1]
        if args[0].op in HASHES:
            yield args[0], (result,)


def _coin_rules(ending: Ending, read: Term) -> Iterator[Rule]:
    """This UTXO is what it is, and so is one that a fixed covenant id vouches for."""
    index, *bounds = read.args
    base, _ = ending.index(index)
    if base and base.op == "OpCovInputIdx":
        yield read, (base.args[0], *bounds)
    elif read.op not in _SPENDERS_OWN and ending.is_own(index):
        yield read, tuple(bounds)


def _attested(ending: Ending, fixed: set[Term]) -> Iterator[Term]:
    for each in ending.held:
        if each.op in MESSAGE_CHECKS and each.args[2] in fixed:
            yield from (each, each.args[1])
        elif each.op == "OpZkPrecompile":
            groth16 = each.args[-1].value == GROTH16
            if each.args[-2 if groth16 else -4] in fixed:  # the verifying key, or the image
                yield from (each, *(each.args[:-3] if groth16 else each.args[4:5]))


def _conclusions(given: Iterable[Term], rules: Iterable[Rule]) -> set[Term]:
    """All that the rules settle. One with no premises holds outright."""
    known, watching = set(given), defaultdict(list)
    for rule in rules:
        if not rule[1]:
            known.add(rule[0])
        for premise in rule[1]:
            watching[premise].append(rule)
    news = list(known)
    while news:
        for conclusion, premises in watching[news.pop()]:
            if conclusion not in known and known.issuperset(premises):
                known.add(conclusion)
                news.append(conclusion)
    return known


def output_scripts(ending: Ending) -> list[Payment]:
    """Every output script that must equal something, whoever chooses that."""
    found = ((ending.script_index(a, "Output"), a, b) for a, b in ending.same)
    return [Payment(index, read, payee) for index, read, payee in found if index]


def successors(ending: Ending, payment: Payment) -> list[Term]:
    """The redeem scripts whose hashes are part of an output's script."""
    parts = pieces(payment.payee) if payment.payee else []
    hashes = (ending.aliases.get(each, each) for each in parts)
    return [each.args[0] for each in hashes if each.op == "OpBlake2b"]


def _fixed_payments(ending: Ending, fixed: set[Term]) -> list[Payment]:
    """The outputs that go to a fixed script, or to a successor with fixed code."""
    found: dict[Index, Payment] = {}
    for each in output_scripts(ending):
        scripts = successors(ending, each)
        if each.read in fixed or any(_has_fixed_code(ending, fixed, one) for one in scripts):
            found.setdefault(each.output, each)
    for read in ending.named("OpTxOutputSpk", "OpTxOutputSpkSubstr", "OpSubstr"):
        if read in fixed and (index := ending.script_index(read, "Output")):
            found.setdefault(index, Payment(index, read, None))
    return list(found.values())


def _has_fixed_code(ending: Ending, fixed: set[Term], script: Term) -> bool:
    parts = pieces(script)
    if fixed.isdisjoint(parts) or [each.value for each in parts] in _KEY_LOCKS:
        return False
    # Witness bytes at the very start are opcodes, and can push the rest of the code as data.
    first = parts[0]
    if first.op != "item" or first in fixed or (exact(ending.sizes[first]) or 0) < 2:
        return True
    return any(each.args[0] is first and each in fixed for each in ending.named("OpSubstr"))


def is_whole(ending: Ending, fixed: set[Term], payment: Payment, side: str = "Output") -> bool:
    """Whether every byte of the script is checked. With one left open, anyone might spend it."""
    if payment.read.op not in SLICES:
        parts = pieces(payment.payee) if payment.payee and payment.read not in fixed else []
        return all(p in fixed or ending.aliases.get(p, p).op == "OpBlake2b" for p in parts)
    checked, size = [], LARGEST
    script = f"OpTx{side}Spk"
    for each in ending.named(script, f"{script}Len", "OpSize", *SLICES):
        whole = each.args[0] if each.op in ("OpSubstr", "OpSize") else each
        if not whole.op.startswith(script) or ending.index(whole.args[0]) != payment.output:
            continue
        if each.op == script and each in fixed:
            return True
        if each.op in SLICES and (each in fixed or each is payment.read):
            start, end = map(ending.index, each.args[1:])
            if start[0] or end[0]:  # counted from the end, so only the start can be told
                size = 1
            checked.append((LARGEST if start[0] else start[1], LARGEST if end[0] else end[1]))
        elif each.is_number and each in fixed:
            size = min(size, exact(ending.facts.range(each)) or 1)
    reached = 0
    for low, high in sorted(checked):
        if low <= reached:
            reached = max(reached, high)
    return reached >= size
