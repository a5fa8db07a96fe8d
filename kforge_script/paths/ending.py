"""A path that has reached the end, with all that its facts say of sizes and indices."""

from functools import cached_property

from kforge_script.paths.facts import ImpossibleError
from kforge_script.paths.state import State
from kforge_script.paths.terms import (
    HASHES,
    OWN_INDEX,
    SLICES,
    Range,
    Term,
    exact,
    item,
    overlap,
    pieces,
    size_from,
    within,
)

# An index as a base and a shift, the same for all the ways in which a path writes it.
Index = tuple[Term | None, int]

BINDING_SIZE = 16  # this much of a hash or a key settles the rest
_SIZE_ROUNDS = 4


class Ending:
    """Raises `ImpossibleError` if the sizes that the path needs contradict each other."""

    def __init__(self, script: bytes, state: State) -> None:
        self.script, self.state, self.facts = script, state, state.facts
        self.items = [item(depth) for depth in reversed(range(state.item_count))]
        self.terms = within([*self.items, *state.made, *self.facts.claims, *state.rates])
        self.held = [claim for claim, holds in self.facts.claims.items() if holds]
        self.sizes = {each: self._own_size(each) for each in self.terms}
        self._settle_sizes()

    def named(self, *ops: str) -> list[Term]:
        return [each for op in ops for each in self._by_op.get(op, ())]

    @cached_property
    def _by_op(self) -> dict[str, list[Term]]:
        found: dict[str, list[Term]] = {}
        for each in self.terms:
            found.setdefault(each.op, []).append(each)
        return found

    def offset(self, of: Term) -> int:
        return self.state.made.get(of, self.state.offset)

    @cached_property
    def same(self) -> list[tuple[Term, Term]]:
        """The pairs that are equal as bytes or as numbers, each in both orders."""
        pairs = [each.args for each in self.held if each.op in ("OpEqual", "OpNumEqual")]
        for a, b in pairs.copy():
            if a.op == b.op and a.op in HASHES:  # equal hashes have equal preimages
                pairs += zip(a.args, b.args, strict=True)
        return [pair for a, b in pairs for pair in ((a, b), (b, a))]

    @cached_property
    def aliases(self) -> dict[Term, Term]:
        """For a witness item, something else that it must equal."""
        return {
            one.base: other
            for one, other in self.same
            if one.base and one.base.op == "item" and not one.shift
            if not (other.base and other.base.op == "item" and other.items > one.items)
        }

    @cached_property
    def uses(self) -> dict[Term, list[Term]]:
        """For each witness item, the terms that take it."""
        uses: dict[Term, list[Term]] = {each: [] for each in self.items}
        for each in self.terms:
            for arg in each.args:
                if arg in uses:
                    uses[arg].append(each)
        return uses

    @cached_property
    def script_hashes(self) -> list[Term]:
        """The hashes of redeem scripts: those that are compared with a P2SH script."""
        found = []
        for one, other in (pair for e in self.named("OpEqual") for pair in (e.args, e.args[::-1])):
            while one.op == other.op and one.op in HASHES:
                one, other = one.args[0], other.args[0]
            if self.script_index(one, "Output") or self.script_index(one, "Input"):
                work = [other]
                for each in (self.aliases.get(part, part) for w in work for part in pieces(w)):
                    work += (arg for arg in each.args if each.op == "either" and arg not in work)
                    found += [each] * (each.op == "OpBlake2b")
        return list(dict.fromkeys(found))

    def index(self, of: Term) -> Index:
        alias = self.aliases.get(of.base or of)
        base, shift = (alias.base, alias.shift + of.shift) if alias else (of.base, of.shift)
        known = exact(self.facts.range(base)) if base else 0
        return (base, shift) if known is None else (None, known + shift)

    def is_own(self, index: Term) -> bool:
        return self.index(index) == self.index(OWN_INDEX)

    def reads_own(self, read: Term, op: str) -> bool:
        return read.op == op and self.is_own(read.args[0])

    def is_own_covenant(self, covenant: Term) -> bool:
        equals = [covenant, *(b for a, b in self.same if a is covenant)]
        return any(self.reads_own(each, "OpInputCovenantId") for each in equals)

    def script_index(self, read: Term, side: str) -> Index | None:
        """The input or output, if this is its script or enough of it to name the owner."""
        if read.whole.op not in (f"OpTx{side}Spk", f"OpTx{side}SpkSubstr"):
            return None
        enough = read.op == f"OpTx{side}Spk" or self.sizes[read][1] >= BINDING_SIZE
        return self.index(read.whole.args[0]) if enough else None

    def is_own_code(self, read: Term) -> bool:
        """Whether this is a slice of the redeem script, which ends the signature script."""
        if not self.reads_own(read, "OpTxInputScriptSigSubstr"):
            return False
        return all(
            each.base
            and self.reads_own(each.base, "OpTxInputScriptSigLen")
            and each.shift >= -len(self.script)
            for each in read.args[1:]
        )

    def _own_size(self, of: Term) -> Range:
        if of.is_number:
            low, high = self.facts.range(of)
            return _number_size(max(0, low, -high)), _number_size(max(-low, high))
        if of.op in SLICES and exact(of.size) is None:
            (first, last), (low, high) = map(self.facts.range, of.args[-2:])
            return overlap(self.facts.size(of), (low - last, high - first))
        return self.facts.size(of)

    def _settle_sizes(self) -> None:
        sizes = self.sizes
        open_sizes = [each for each in self.terms if each.args and not each.is_number]
        alike = [each.args for each in self.held if each.op == "OpEqual"]
        alike += [(a.args[0], b.args[0]) for a, b in self.same if a.op == b.op == "OpSize"]
        for _ in range(_SIZE_ROUNDS):
            before = sizes.copy()
            for each in open_sizes:
                self._limit(each, size_from(each, [sizes[arg] for arg in each.args]))
            for one, other in alike:
                self._limit(one, sizes[other])
                self._limit(other, sizes[one])
            for each in reversed(self.named("OpCat")):
                low, high = sizes[each]
                for part, rest in (each.args, each.args[::-1]):
                    self._limit(part, (low - sizes[rest][1], high - sizes[rest][0]))
            if sizes == before:
                return

    def _limit(self, of: Term, size: Range) -> None:
        low, high = self.sizes[of] = overlap(self.sizes[of], size)
        if low > high:
            raise ImpossibleError("no size suits all that is required of an item")


def _number_size(magnitude: int) -> int:
    return min(8, magnitude.bit_length() // 8 + 1) if magnitude else 0
