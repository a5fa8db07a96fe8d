"""The search: can a party end with more than it began, within three transactions?"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from itertools import islice, product
from math import inf
from typing import NamedTuple

from kforge_script.audit.drafts import (
    OWNER,
    STRANGER,
    Draft,
    DraftSpend,
    Hashes,
    Party,
    as_integer,
    invented,
)
from kforge_script.audit.formulas import (
    ALWAYS,
    NEVER,
    Budget,
    Expr,
    OutOfWorkError,
    Solution,
    Solver,
    all_of,
    any_of,
    total,
    unknown,
)
from kforge_script.audit.guards import Guards
from kforge_script.audit.programs import Program, Sketch, route_of, sketches, with_chosen_values
from kforge_script.audit.replay import replay, with_luck
from kforge_script.audit.scenario import Scenario, Spendable, Victim
from kforge_script.audit.values import (
    Bytes,
    Number,
    known_text,
    of_bytes,
    same_text,
    size_of,
    sliced,
    unknown_spans,
)
from kforge_script.chain.ledger import FIRST_SCORE
from kforge_script.errors import RefusedError, UndecidedError
from kforge_script.paths.ending import Ending
from kforge_script.paths.terms import pieces
from kforge_script.script.instructions import push_data
from kforge_script.tx import SOMPI_PER_KAS, Transaction
from kforge_script.tx.amounts import MAX_SOMPI

MAX_TRANSACTIONS, MAX_VICTIMS = 3, 4
DRIP = SOMPI_PER_KAS // 100

_GLANCE, _WORK_PER_PROOF = 15_000_000, 30_000_000
_MAX_SUCCESSORS, _MAX_PROPOSALS, _FEW_PATHS = 48, 4, 8
_SAMPLES = (SOMPI_PER_KAS + 1, 100 * SOMPI_PER_KAS + 1, 1_000, 1)
_PRECISION = SOMPI_PER_KAS // 200


# The condition under which a stranger is meant to gain.
Intended = Callable[[Scenario], Expr]


class Spent(NamedTuple):
    """A script's UTXO in a transaction, and the path by which it is spent."""

    source: str
    path: Ending
    place: int
    is_injected: bool


class Proposal(NamedTuple):
    """What the solver found. It has `transactions` only if the ledger mined them.

    `kind` is `gain`, `burn` where the miner gets the money, or `drip`.
    """

    kind: str
    steps: list[list[Spent]]
    gain: int
    transactions: list[Transaction]
    refusal: str | None = None
    is_copied: bool = False  # whether it needs a witness that has been public

    @property
    def first(self) -> Spent:
        return self.steps[0][0]


class Search:
    """The questions about one script, which share a budget. `complete` is false once one fails."""

    def __init__(
        self, allowance: int, intended: Intended, budget: Budget, most_terms: float = inf
    ) -> None:
        self.allowance, self._intended, self.complete = allowance, intended, True
        self._budget, self._most_terms = budget, most_terms
        self._programs: dict[Hashable, Program] = {}
        self.guards = cache(Guards)

    def program(self, script: bytes | Sketch) -> Program:
        key = Sketch(script) if isinstance(script, bytes) else script
        if key not in self._programs:
            program = self._programs[key] = Program(key, self._most_terms)
            self.complete &= program.walk.complete
            self._budget.left -= 10 * program.walk.work
        return self._programs[key]

    @contextmanager
    def _while_work_lasts(self) -> Iterator[None]:
        try:
            yield
        except OutOfWorkError:
            self.complete = False

    def _start(
        self, party: Party, victim: Victim, count: int, *more: Spendable, amount: Expr | None = None
    ) -> Scenario:
        """A first transaction, which spends this many victims."""
        victims = [Spendable("victim", victim.program)] * count
        return self._then(Scenario(party, victim), *victims, *more, amount=amount)

    def _then(self, before: Scenario, *sources: Spendable, amount: Expr | None = None) -> Scenario:
        try:
            return before.then(sources, self._budget, amount)
        except RecursionError:  # hundreds of merges or hashes, one within another
            raise OutOfWorkError from None

    def _successors(self, scenario: Scenario) -> list[Program]:
        """The scripts that the last transaction's spends may pay to."""
        spends = [each for each in scenario.drafts[-1].spends if each.present is ALWAYS]
        texts = [text for each in spends for value in each.successors for _, text in value.cases]
        for spend in spends:
            if spend.outputs_read:
                known = (args[0] for op, args in spend.program.preimages if op == "OpBlake2b")
                texts += [of_bytes(each).cases[0][1] for each in known]
                if spend.program.named("OpTxInputSpk", "OpTxInputSpkSubstr"):
                    texts.append(spend.text)
        found = list(sketches(filter(None, texts), spends[0].text))
        self.complete &= len(found) <= _MAX_SUCCESSORS
        programs = (self.program(each) for each in found[:_MAX_SUCCESSORS])
        return sorted((e for e in programs if e.endings), key=lambda each: not each.is_injected)

    def _props(self, victim: Victim, *, carried: bool) -> list[Spendable]:
        """A P2SH input of the party's, which ends in any bytes, for scripts that read others."""
        if all(each.op == "OpTxInputAmount" for each in victim.program.foreign_reads):
            return []
        size = min(max([1, *(-each for each in victim.program.tail_cuts)]), 20_000)
        script = push_data(bytes(size))
        prop = self.program(Sketch(script, ((0, range(len(script) - size, len(script))),)))
        kinds = ["own", "carried"] if carried and victim.program.uses_covenant_ids else ["own"]
        return [Spendable(kind, prop, optional=True) for kind in kinds]

    def _scenarios(self, victim: Victim, *, alone: bool) -> Iterator[Scenario]:
        """From the simplest on. With `alone`, there is one victim."""
        if all(map(STRANGER.lacks_a_key_for, victim.program.endings)):
            return
        start, one = partial(self._start, STRANGER, victim), Spendable("victim", victim.program)
        props, later = self._props(victim, carried=False), self._props(victim, carried=True)
        first = start(1, *props)
        if first.required is NEVER and not victim.program.foreign_reads:
            return
        yield first
        if pair := None if alone else start(2, *props):
            yield pair
        successors = self._successors(first)
        # What no party can send has no sequel.
        is_sendable = bool(successors or later[1:]) and not self._is_impossible(first.required)
        yield from self._sequels(first, *later) if is_sendable else ()
        if not pair:
            return
        for each in successors if is_sendable else ():
            yield self._then(first, Spendable("output", each), one)
        for each in successors if successors and not self._is_impossible(pair.required) else ():
            yield self._then(pair, Spendable("output", each), Spendable("output", each))
        if victim.program.foreign_reads:
            yield from map(start, range(3, MAX_VICTIMS + 1))
            yield from [self._then(first, one, *later)] if is_sendable and later[1:] else []
            # The party can fund the script too, in any state.
            for each in (e for e in successors if e.open_pushes):
                yield (forged := start(1, Spendable("own", each)))
                if not self._is_impossible(forged.required):
                    yield self._then(forged, Spendable("output", each))

    def _sequels(self, first: Scenario, *props: Spendable) -> Iterator[Scenario]:
        """The spend of each successor, and then of each of theirs."""
        seconds = []
        for each in self._successors(first):
            seconds.append(self._then(first, Spendable("output", each), *props))
            yield seconds[-1]
        for second in (each for each in seconds if not self._is_impossible(each.required)):
            for each in self._successors(second):
                yield self._then(second, Spendable("output", each), *props)

    def thefts(self, victim: Victim) -> Iterator[Proposal]:
        """One for each path that starts one. After a proof, no longer scenario is tried."""
        robbed: set[Hashable] = set()
        proven_in = MAX_TRANSACTIONS
        with self._while_work_lasts():
            for scenario in self._scenarios(victim, alone=False):
                if len(scenario.drafts) > proven_in:
                    return
                for found in self._proposals(scenario, robbed):
                    yield found
                    if found.transactions:
                        robbed.add(route_of(found.first.path))
                        proven_in = 1

    def _proposals(
        self, scenario: Scenario, robbed: set[Hashable], allowed: Expr = ALWAYS
    ) -> Iterator[Proposal]:
        spends = scenario.spends
        allowed &= ~self._intended(scenario)
        allowance = self.allowance * sum(each.present is ALWAYS for each in spends)
        goals = {"gain": scenario.gain > allowance, "burn": scenario.leak > allowance}
        if len(scenario.drafts) == MAX_TRANSACTIONS:
            at_once = scenario.drafts[-1].now < FIRST_SCORE + MAX_TRANSACTIONS
            goals["drip"] = all_of(each.gain > DRIP for each in scenario.drafts) & at_once
        tried: set[Hashable] = set()
        # A shared output is a fault of its own, even on a path that is robbed more simply.
        payments = [self._payments(each) for each in spends if each.source == "victim"]
        pairs = product(*payments) if len(payments) == 2 and len(scenario.drafts) == 1 else ()
        shared = any_of(a & b & at.equals(also) for (a, at), (b, also) in pairs)
        # Shorter scenarios come first, so anything new is in the last transaction.
        last = scenario.drafts[-1]
        is_new = last.leak - last.least_fee > min(DRIP, self.allowance)
        if len(scenario.drafts) > 1 and self._is_impossible(scenario.latest & is_new):
            return
        while len(robbed | tried) < _MAX_PROPOSALS:
            fresh = all_of(~e.takes_any(lambda path: route_of(path) in robbed) for e in spends)
            untried = ~spends[0].takes_any(lambda path: route_of(path) in tried)
            required = all_of([scenario.required, allowed, is_new, fresh | shared, untried])
            if required is NEVER:
                return
            solver = self._solved(scenario, required, goals["burn"] | goals.get("drip", NEVER))
            if solver is None:
                return
            kind = next(
                k for k, goal in goals.items() if solver.solution(goal) or solver.allows(goal)
            )
            solver.require(goals[kind])
            found = self._proposal(scenario, solver, kind, required & goals[kind])
            tried.add(route_of(found.first.path))
            yield found

    def _solved(self, scenario: Scenario, required: Expr, goal: Expr) -> Solver | None:
        """Where products defeat z3, it may still find a theft once the first numbers are fixed."""
        solver = Solver(self._budget, required, goal)
        with suppress(OutOfWorkError):
            return solver if solver.allows() else None
        items = scenario.spends[0].items
        numbers = list(dict.fromkeys(e.value.number for e in items if isinstance(e.value, Number)))
        for sample in _SAMPLES if numbers and not solver.is_linear else ():
            with suppress(OutOfWorkError):
                sampler = Solver(self._budget, required)
                if not sampler.allows(units=_GLANCE):
                    return None
                sampler.prefer(each.equals(sample) for each in numbers)
                fixed = (each.equals(sampler.solution(each)) for each in numbers)
                solver = Solver(self._budget, required, goal, *fixed)
                if solver.allows(units=_GLANCE):
                    return solver
        self.complete = False
        self._budget.spend(0)
        return None

    def _is_impossible(self, condition: Expr) -> bool:
        try:
            return condition is NEVER or not Solver(self._budget, condition).allows(units=_GLANCE)
        except OutOfWorkError:
            return False

    def _proposal(self, scenario: Scenario, solver: Solver, kind: str, required: Expr) -> Proposal:
        """Make the solution the largest, soonest and plainest of its kind, and try it."""
        self._budget.left = max(self._budget.left, _WORK_PER_PROOF)
        drafts = scenario.drafts
        goal = total(each.leak for each in drafts) if kind == "burn" else scenario.gain
        victims = total(each.utxo.amount for each in scenario.spends if each.source == "victim")
        solver.prefer(need for each in drafts for need in each.needs())
        most = -solver.minimize(-goal, -victims.high, 20 * _PRECISION)
        solver.require(goal >= most - 20 * _PRECISION)
        size = total(each.input_count + each.output_count for each in drafts)
        wait = drafts[-1].now - FIRST_SCORE
        for measure in (wait, size):
            solver.require(measure <= solver.minimize(measure, max(0, measure.low)))
        solver.prefer(nicety for each in drafts for nicety in each.niceties())
        solver.minimize(-goal, -most - 21 * _PRECISION, _PRECISION)
        solution = solver.solution
        steps = [list(_spent(each, solution)) for each in drafts]
        carried = [e for e in scenario.spends if e.source == "carried" and solution(e.present)]
        found = Proposal(kind, steps, solution(goal + total(e.utxo.amount for e in carried)), [])
        if drafts[0].party.insider:
            return found._replace(is_copied=True)
        for spend in (each for each in scenario.spends if solution(each.present)):
            for luck in (each for each in spend.luck if each.path is spend.path_under(solution)):
                lucky = with_luck(luck, solution, required)
                if lucky is None:
                    return found._replace(refusal="it needs more guesses at a hash than were tried")
                solution = lucky
        try:
            return found._replace(transactions=replay(drafts, scenario.hashes, solution))
        except (RefusedError, UndecidedError) as error:
            return found._replace(refusal=f"the ledger refused the attempt: {error}")

    def best_take(self, victim: Victim) -> Proposal | None:
        """The most that the stranger can take from one UTXO, in the fewest transactions."""
        best = None
        with self._while_work_lasts():
            for scenario in self._scenarios(victim, alone=True):
                more = max(self.allowance * len(scenario.drafts), best.gain if best else 0)
                if (more := more + SOMPI_PER_KAS * bool(best)) > victim.amount:
                    break
                required = scenario.required & (scenario.gain > more)
                if required is not NEVER and (solver := Solver(self._budget, required)).allows():
                    found = self._proposal(scenario, solver, "gain", required)
                    self.complete &= bool(found.transactions)
                    best = found if found.transactions else best
        return best

    def replays(self, victim: Victim) -> Iterator[Proposal]:
        """What a stranger can do with a witness once it has been public, if only in the mempool."""
        robbed: set[Hashable] = set()
        with self._while_work_lasts():
            for scenario in self._copying(victim):
                draft = scenario.drafts[0]
                allowed = all_of(self._copies(draft, each) for each in draft.spends)
                for found in self._proposals(scenario, robbed, allowed):
                    yield found
                    robbed.add(route_of(found.first.path))

    def _copying(self, victim: Victim) -> Iterator[Scenario]:
        """A copier spends one victim or two, or sets a successor's state and then spends that."""
        guards = map(self.guards, victim.program.endings)
        if not (copied := [e for e in guards if e.is_replayable and not e.admits_strangers]):
            return
        copier = STRANGER._replace(insider=True)
        yield (first := self._start(copier, victim, 1))
        yield self._start(copier, victim, 2)
        if any(each.has_free_state for each in copied):
            yield from self._sequels(replace(first, party=STRANGER))

    def _copies(self, draft: Draft, spend: DraftSpend) -> Expr:
        """That the spend reuses a witness. What that fixes is the owner's, and not the copier's."""
        rules = [spend.takes_any(lambda path: self.guards(path).is_replayable)]
        for taken, at in self._payments(spend):
            rules.append(taken.implies(~draft.is_kept(draft.output(at).lock)))
        keys = list(map(of_bytes, STRANGER.public_keys))
        for path, items in spend.witnesses.items():
            fixed = (each.value for item, each in items.items() if item in self.guards(path).fixed)
            is_theirs = any_of(each.equals(key) for each in fixed for key in keys)
            rules.append(~(spend.takes(path) & is_theirs))
        return all_of(rules)

    def _payments(self, spend: DraftSpend) -> list[tuple[Expr, Expr]]:
        """For each output with a fixed payee, the condition that its path is taken, and where."""
        reads = spend.outputs_read.items()
        return [(spend.takes(path), at) for (path, e), at in reads if self.guards(path).pins(e)]

    def amounts_for(self, victim: Victim, paths: Iterable[Ending]) -> dict[Ending, int | None]:
        """For each path, the amount nearest the victim's at which an insider can take it."""
        found: dict[Ending, int | None] = {}
        amount = unknown(1, MAX_SOMPI)
        with self._while_work_lasts():
            scenario = self._start(OWNER, victim, 1, amount=amount)
            shared = Solver(self._budget, scenario.required)
            for path in (e for group in _entries(paths) for e in group[: _tried_of(group)]):
                taken = scenario.spends[0].takes(path)
                if shared.allows(taken, amount.equals(victim.amount)):
                    found[path] = victim.amount
                elif (solver := Solver(self._budget, scenario.required, taken)).allows():
                    solver.prefer([scenario.drafts[0].fee >= scenario.drafts[0].least_fee * 2])
                    solver.minimize(abs(amount - victim.amount))
                    found[path] = solver.solution(amount)
                else:
                    found[path] = None
        return found

    def closed_paths(self, victim: Victim, paths: Iterable[Ending]) -> set[Ending]:
        """Those that the search has no way for a stranger to take, with any gain or none."""
        closed, props = list(paths), self._props(victim, carried=False)
        with self._while_work_lasts():
            for count in (1, 2):
                if not closed:
                    break
                made = self._start(STRANGER, victim, count, *props, amount=unknown(1, MAX_SOMPI))
                solver, spend = Solver(self._budget, made.required), made.spends[0]
                closed = [each for each in closed if not solver.allows(spend.takes(each))]
        return set(closed)

    def honest_steps(self, victim: Victim, typical: int) -> Iterator[tuple[Ending, Victim, Sketch]]:
        """The UTXO that each path makes of this one, where insiders choose its values.

        They choose their own keys, and `typical` for every number that may be that. The sketch
        stands for the other values that they could have chosen.
        """
        with self._while_work_lasts():
            for group in _entries(each for each in victim.program.endings if each.script_hashes):
                steps = ((e, self._honest_step(victim._replace(only=e), typical)) for e in group)
                made = ((path, *each) for path, each in steps if each)
                yield from islice(made, _tried_of(group))

    def _honest_step(self, victim: Victim, typical: int) -> tuple[Victim, Sketch] | None:
        scenario = self._start(OWNER, victim, 1)
        (draft,), (spend,) = scenario.drafts, scenario.spends
        if not spend.successors:
            return None
        made, hashes = draft.any_output(read=True), Hashes(scenario.hashes)
        scripts = [
            (each.exists & made.lock.is_hash(hashes.digest("OpBlake2b", each)), each)
            for each in spend.successors
        ]
        pays = draft.has_output(made.output) & any_of(when for when, _ in scripts)
        solver = Solver(self._budget, scenario.required, pays)
        if not solver.allows():
            return None
        items = spend.witnesses[spend.path_under(solver.solution)].values()
        wishes = [each.case.equals(0) for each in items]
        wishes += (wish for each in items for wish in _ordinary(each.value, typical))
        wishes += (wish for _, each in scripts for wish in _unchanged(each, victim))
        solver.prefer([*wishes, *draft.plain_wallet()])
        solver.minimize(abs(made.amount - victim.amount), tolerance=_PRECISION)
        solution = solver.solution
        successor = next(each for when, each in scripts if solution(when))
        script = successor.under(solution)
        sketch = with_chosen_values(script, (text for _, text in successor.cases))
        return Victim(self.program(script), solution(made.amount)), sketch


def _entries(paths: Iterable[Ending]) -> Iterable[list[Ending]]:
    """The paths of each entry point that write the same constants as state, shortest first."""
    entries: dict[Hashable, list[Ending]] = {}
    for each in sorted(paths, key=lambda each: len(each.terms)):
        selector = each.facts.resolved(each.items[-1]).value if each.items else None
        written = frozenset(part.value for e in each.script_hashes for part in pieces(e.args[0]))
        entries.setdefault((len(each.items), selector, written), []).append(each)
    return entries.values()


def _tried_of(entry: list[Ending]) -> int:
    """The many paths of an unrolled loop differ only in their counts, so one stands for all."""
    return 1 if len(entry) > _FEW_PATHS else _FEW_PATHS


def _unchanged(successor: Bytes, victim: Victim) -> Iterator[Expr]:
    """That the flags and kinds in a successor's state stay as they are."""
    script = victim.program.script
    for _, text in (each for each in successor.cases[:1] if size_of(each[1]) == len(script)):
        for span in (each for each in unknown_spans(text) if len(each) < 8):
            before = known_text(script[span.start : span.stop])
            yield same_text(sliced(text, span.start, span.stop), before)


def _ordinary(item: Bytes, typical: int) -> Iterator[Expr]:
    key = OWNER.keys[0]
    usual = {len(e): e for e in (key.public, key.ecdsa.public, key.address.script.prefixed)}
    if isinstance(item, Number):
        yield from (item.number > 0, item.number.equals(typical))
        return
    for value, size in (chunk for _, text in item.cases for chunk in text if chunk.size >= 8):
        data = usual.get(size) or invented("data", size)
        yield value.equals(typical if size == 8 else as_integer(data))


def _spent(draft: Draft, solution: Solution) -> Iterator[Spent]:
    for spend in (each for each in draft.spends if solution(each.present)):
        path = spend.path_under(solution)
        yield Spent(spend.source, path, solution(spend.index), spend.program.is_injected)
