"""Auditing a script: its states, their paths, the lints, and the search for thefts."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cache, cached_property, partial
from typing import NamedTuple

from kforge_script.audit.drafts import STRANGER, is_past_bounds, slots
from kforge_script.audit.formulas import NEVER, Budget, Expr, any_of
from kforge_script.audit.guards import Guards
from kforge_script.audit.intent import intent_of
from kforge_script.audit.lints import lints
from kforge_script.audit.programs import Program, Sketch, route_of, with_open_numbers, with_stand_in
from kforge_script.audit.report import Audit, AuditFinding, Take, Theft, finding
from kforge_script.audit.scenario import Scenario, Victim
from kforge_script.audit.search import MAX_TRANSACTIONS, Proposal, Search, Spent
from kforge_script.audit.story import steps_of, waits
from kforge_script.contract import Branch, Compiled, Contract
from kforge_script.contract.catalog import Standard
from kforge_script.errors import InputError
from kforge_script.frontends import catalog_of
from kforge_script.paths import Path
from kforge_script.paths.ending import Ending
from kforge_script.paths.facts import signed_parts
from kforge_script.paths.listing import branches_taking, described, endings, wording
from kforge_script.paths.terms import SIGNATURE_CHECKS
from kforge_script.paths.walk import Walk
from kforge_script.rules.relay import MAX_STANDARD_SIG_OPS, count_sig_ops
from kforge_script.script import abbreviate, assemble, instructions
from kforge_script.script.instructions import MAX_SCRIPT_SIZE
from kforge_script.tx import SOMPI_PER_KAS, ScriptPublicKey, Transaction, format_kas
from kforge_script.tx.amounts import MAX_SOMPI

AMOUNT = 1_000 * SOMPI_PER_KAS
ALLOWANCE = SOMPI_PER_KAS // 10
MAX_STATES, MAX_PARTIES = 6, 8
MAX_COUNTED = 64  # states passed through on the way to a path that a counter opens

MAX_WORK = 400_000_000  # in z3's resource units

_SHORT_PATH = 120  # terms
_MOST_HELD = 10_000_000 * SOMPI_PER_KAS


def audit(
    script: bytes | str | Contract | Compiled,
    *,
    amount: int | None = None,
    allowance: int | None = None,
    parties: Mapping[str, bytes] | None = None,
) -> Audit:
    """Search a redeem script for thefts, and list every way to spend it.

    It takes bytes, assembly, a covenant or a contract. A victim's UTXO holds `amount` sompi, and a
    gain of up to `allowance` for each spend is no theft. For each of the public keys in `parties`,
    the result `takes` says what its holder can take alone.
    """
    subject = script.contract if isinstance(script, Compiled) else script
    contract = subject if isinstance(subject, Contract) else None
    for name, value, least in (("amount", amount, 1), ("allowance", allowance, 0)):
        if value is not None and not (isinstance(value, int) and least <= value <= MAX_SOMPI):
            raise InputError(f"the {name} must be from {least} to {MAX_SOMPI:,} sompi")
    if any(len(key) not in (32, 33) for key in (parties or {}).values()):
        raise InputError("a party's public key has 32 bytes, or 33 for ECDSA")
    return _Auditor(_bytes_of(subject), contract, amount, allowance).report(parties or {})


def parties_of(contract: Contract) -> dict[str, bytes]:
    """The public keys that a contract names or checks, under the names of their fields."""
    checks = (
        check for each in endings(Walk(contract.script)) for check in each.named(*SIGNATURE_CHECKS)
    )
    keys = (key.value for check in checks for key in signed_parts(check)[1])
    names = {key: abbreviate(key) for key in keys if key and len(key) in (32, 33)}
    for name, item in reversed(contract.items.items()):
        lock = ScriptPublicKey.from_prefixed(item)
        if lock.kind in ("pubkey", "pubkey-ecdsa"):
            names[lock.payload] = name
        elif item in names or (
            "pubkey" in contract.source.fields[name].type.name and len(item) in (32, 33)
        ):
            names[item] = name
    ordered = sorted(names, key=contract.script.find)
    return {names[key]: key for key in ordered[:MAX_PARTIES] if key in contract.script}


def _bytes_of(script: bytes | str | Contract) -> bytes:
    if isinstance(script, Contract):
        return script.script
    if isinstance(script, str):
        return assemble(script)
    if not isinstance(script, bytes | bytearray):
        raise InputError(
            f"a script is bytes, assembly, a covenant or a contract, not {type(script).__name__}"
        )
    if len(script) > MAX_SCRIPT_SIZE:
        raise InputError(f"the script is longer than the limit of {MAX_SCRIPT_SIZE:,} bytes")
    return bytes(script)


class _State(NamedTuple):
    """A UTXO of the script, after insiders have taken these paths."""

    victim: Victim
    history: tuple[Ending, ...] = ()

    @property
    def routes(self) -> tuple[Hashable, ...]:
        return tuple(map(route_of, self.history))


class _Auditor:
    def __init__(
        self, script: bytes, contract: Contract | None, amount: int | None, allowance: int | None
    ) -> None:
        self._contract, self._intent = contract, intent_of(contract)
        allowance = self._intent.allowance or ALLOWANCE if allowance is None else allowance
        self._budget = Budget(MAX_WORK)
        self._search = Search(allowance, self._is_intended, self._budget)
        self._program = self._search.program(script)
        self._given_amount = amount
        self._start = _State(
            Victim(self._program, min(amount or self._intent.holds or AMOUNT, _MOST_HELD))
        )
        self._guards = self._search.guards
        self._is_robbable = cache(self._can_be_robbed)
        self._contract_of = cache(self._recognised)
        self._paths: list[Path] = []
        self._numbers: dict[Hashable, tuple[int, ...]] = {}  # of each route's paths
        self._taken: list[Branch | None] = []
        self._gaps: list[str] = []

    def report(self, parties: Mapping[str, bytes]) -> Audit:
        program = self._program
        found = list(self._list_paths(program))
        present = len(self._paths)
        found += self._thefts_from(self._start)
        for state in self._later_states(self._start.victim.amount // 10):
            found += self._list_paths(state.victim.program)
            if not any(each.theft for each in found):
                found += self._thefts_from(state)
        found += self._doubts(found)
        found += self._of_whole_script()
        if not program.walk.complete:
            self._gaps.append("the script has too many paths, and the rest were not examined")
        elif not self._search.complete:
            self._gaps.append("the search reached its limit of work before it had an answer")
        return Audit(
            tuple(self._paths[:present]),
            tuple(_merged(found)),
            self._bounds(),
            tuple(dict.fromkeys(self._gaps)),
            program.walk.complete,
            tuple(self._paths[present:]),
            self._intent.notes,
            tuple(self._takes(parties)),
        )

    def _recognised(self, script: bytes) -> Contract | None:
        if self._contract is None or script == self._contract.script:
            return self._contract
        found = catalog_of([self._contract]).identify(script)
        return None if found is None or isinstance(found.source, Standard) else found

    def _branches(self, ending: Ending, script: bytes | None = None) -> list[Branch]:
        """A path whose state is left open is named as in the audited script."""
        contract = self._contract_of(script or ending.script)
        if contract is None and len(ending.script) == len(self._program.script):
            contract = self._contract
        return [branch for branch, _ in branches_taking(ending, contract)]

    def _name(self, ending: Ending, script: bytes | None = None) -> str:
        if branches := self._branches(ending, script):
            return branches[0].name
        numbers = self._numbers.get(route_of(ending))
        return f"path {numbers[0]}" if numbers else "a path of its own"

    def _name_in(self, tx: Transaction, step: Spent) -> str:
        return self._name(step.path, tx.witness(step.place)[-1])

    def _list_paths(self, program: Program) -> Iterator[AuditFinding]:
        """Take in the paths that no earlier state had, and lint them."""
        contract, earlier = self._contract_of(program.script), set(self._numbers)
        for ending in (each for each in program.endings if route_of(each) not in earlier):
            guards = self._guards(ending)
            # A merge forgets a secret that only some of its paths ask for.
            is_exposed = ending.state.merged and (guards.has_secret or guards.may_have_secret)
            if is_exposed and guards.admits_copiers and not guards.is_replayable:
                self._gaps.append("merged paths take a secret, and may let it be copied")
            for branch, path in described(ending, contract):
                faults = list(lints(guards, wording(ending, contract, branch)))
                if excess := path.least.excess:
                    message = f"the spend is too heavy to relay or mine: it needs {excess}"
                    fix = "do less in one spend, or shorten the script"
                    faults.append(AuditFinding("non-standard", message, fix, 0))
                if contract and branch is None:
                    faults.append(finding("undeclared-path", max(path.turns, default=0), path))
                number, route = (len(self._paths),), route_of(ending)
                yield from (_placed(each._replace(paths=number), contract) for each in faults)
                self._numbers[route] = self._numbers.get(route, ()) + number
                self._paths.append(path)
                self._taken.append(branch)

    def _later_states(self, typical: int) -> Iterator[_State]:
        """Those one step away, and any further on that open other paths.

        A state that opens none is passed through only while a counter may yet open one.
        """
        states, scripts = [self._start], {self._program.script}
        opened = {frozenset(map(route_of, self._program.endings)): self._program}
        awaited: dict[Hashable, Victim] = {}
        choices: dict[Sketch, None] = {}
        shown = 0
        for state in states:
            for path, victim, sketch in self._search.honest_steps(state.victim, typical):
                choices[sketch] = None
                program, routes = victim.program, frozenset(map(route_of, victim.program.endings))
                if program.script in scripts:
                    continue
                is_shown = routes not in opened or (not state.history and shown < MAX_STATES)
                if is_shown and shown == 2 * MAX_STATES:
                    self._gaps.append("the script has too many states, and the rest were left out")
                    return
                alike = opened.setdefault(routes, program)
                seen = frozenset[Hashable]().union(*opened)
                awaited |= {} if is_shown else dict(self._awaited(victim, alike, seen))
                awaited = {route: each for route, each in awaited.items() if route not in seen}
                if is_shown or (awaited and len(states) - shown <= MAX_COUNTED):
                    scripts.add(program.script)
                    states.append(_State(victim, (*state.history, path)))
                if is_shown:
                    shown += 1
                    yield states[-1]
        unreached = [(e.program, e.only) for e in awaited.values()] * (
            len(states) - shown > MAX_COUNTED
        )
        seen = frozenset[Hashable]().union(*opened)
        for program in (self._search.program(each) for each in choices if each.open_pushes):
            unreached += ((program, each) for each in program.endings if route_of(each) not in seen)
        for program, only in unreached:
            if only and self._is_robbable(program, only):
                name = self._name(only, self._program.script)
                self._gaps.append(f"{name} can be robbed in a state that the search did not reach")

    def _awaited(
        self, victim: Victim, alike: Program, seen: frozenset[Hashable]
    ) -> Iterator[tuple[Hashable, Victim]]:
        """Paths to a theft or a new state, which the numbers that differ in the two could open."""
        program = self._search.program(with_open_numbers(victim.program.script, alike.script))
        for path in (each for each in program.endings if route_of(each) not in seen):
            if path.script_hashes or self._is_robbable(program, path):
                yield route_of(path), Victim(program, victim.amount, path)

    def _can_be_robbed(self, program: Program, path: Ending) -> bool:
        victim = Victim(program, self._start.victim.amount, path)
        # Insiders wrote the state, so a key in it is theirs.
        is_signed = Guards(path, trusted=path.named("state")).outputs_signed
        return not is_signed and bool(self._robbing([victim]))

    def _victims(self, state: _State) -> Iterator[Victim]:
        """Where no amount was given, a path that needs another one is tried with that."""
        yield state.victim
        for path, amount in () if self._given_amount or state.history else self._amounts.items():
            if amount and amount != state.victim.amount and amount <= _MOST_HELD:
                yield Victim(self._program, amount, path)

    @cached_property
    def _amounts(self) -> dict[Ending, int | None]:
        """The amount that suits each unsigned path, or None if it has no witness."""
        paths = [e for e in self._program.endings if not self._guards(e).outputs_signed]
        return self._search.amounts_for(self._start.victim, paths) if paths else {}

    def _is_intended(self, scenario: Scenario) -> Expr:
        if any(each.program.is_injected for each in scenario.spends):
            return NEVER
        last = scenario.drafts[-1].spends
        return any_of(
            e.takes_any(partial(self._is_noted, ("pays",) if e in last else ("pays", "admits")))
            for e in scenario.spends
        )

    def _is_noted(self, verbs: tuple[str, ...], ending: Ending) -> bool:
        noted = self._intent.verbs
        return bool(noted) and any(noted.get(each.name) in verbs for each in self._branches(ending))

    def _proposals(self, state: _State) -> list[Proposal]:
        search, program = self._search, state.victim.program
        paths = (each for each in program.endings if not STRANGER.lacks_a_key_for(each))
        if len({len(each.terms) > _SHORT_PATH for each in paths}) > 1:
            # A path that is too much for the solver must not hide a plain theft on another.
            quick = Search(search.allowance, self._is_intended, self._budget, _SHORT_PATH)
            victim = Victim(quick.program(program.script), state.victim.amount)
            found = list(quick.thefts(victim))
            if any(each.transactions for each in found):
                return found
        return self._robbing(list(self._victims(state)))

    def _robbing(self, victims: list[Victim]) -> list[Proposal]:
        """A stranger's thefts, or else those of one who has seen a witness."""
        found = [each for one in victims for each in self._search.thefts(one)]
        return found or [each for one in victims for each in self._search.replays(one)]

    def _thefts_from(self, state: _State) -> Iterator[AuditFinding]:
        found = self._proposals(state)
        if found and state.history:
            found = list(self._price_apart(found, state))
        proven = {route_of(each.first.path) for each in found if each.transactions}
        for each in found:
            route = route_of(each.first.path)
            if each.transactions or route not in proven:
                proven.add(route)
                yield self._finding(each, state)

    def _sales_at_a_fair_price(self, state: _State) -> list[Ending]:
        """The paths that demand a payment, if a higher price makes this state safe.

        Each price is below twice the amount, so that one payment for two UTXOs is still a gain.
        """
        for tenths in (11, 19):
            others = self._later_states(self._start.victim.amount * tenths // 10)
            other = next((each for each in others if each.routes == state.routes), state)
            if other.victim == state.victim:
                break
            if not (found := self._proposals(other)):
                return [e for e in other.victim.program.endings if self._guards(e).payments]
            if any(self._cause(each)[0] == "double-satisfaction" for each in found):
                break
        return []

    def _price_apart(self, found: list[Proposal], state: _State) -> Iterator[Proposal]:
        """Without the sales that lose money only at the low price that we chose for the seller."""
        sales = self._sales_at_a_fair_price(state)
        routes, names = set(map(route_of, sales)), set(map(self._name, sales))
        for each in (e for e in found if route_of(e.first.path) not in routes):
            name = self._name(each.first.path)
            if name in names and self._guards(each.first.path).payments:
                self._gaps.append(f"{name} can lose money on a path that only a low price opens")
            else:
                yield each

    def _finding(self, found: Proposal, state: _State) -> AuditFinding:
        rule, ending, offset = self._cause(found)
        made = finding(rule, offset, "a witness item")
        made = made._replace(paths=self._numbers.get(route_of(ending), ()))
        if mined := tuple(found.transactions):
            told = tuple(steps_of(found, self._name_in))
            after = tuple(map(self._name, state.history))
            made = made._replace(theft=Theft(mined, found.gain, told, after, found.kind == "burn"))
        else:
            doubt = found.refusal or "it needs a secret or a signature that has been public"
            loss = f"{format_kas(found.gain)} may be lost, which is not proven, as {doubt}"
            made = made._replace(message=f"{made.message}. {loss}")
        return _placed(made, self._contract_of(state.victim.program.script))

    def _cause(self, found: Proposal) -> tuple[str, Ending, int]:
        """The rule that a theft proves, and the path and the offset to blame."""
        ending, steps = found.first.path, [step for each in found.steps for step in each]
        early = any(tx.lock_time and not any(waits(tx)) for tx in found.transactions)
        injected = any(each.is_injected for each in steps)
        for step in steps:
            for lint in lints(self._guards(step.path), wording(step.path, None, None)):
                proves = injected if lint.rule == "unchecked-splice" else early
                if proves and lint.rule in ("unchecked-splice", "unenforced-lock-time"):
                    return lint.rule, step.path, lint.offset or 0
        payments = self._guards(ending).payments
        offset = ending.offset(payments[0].read) if payments else max(ending.state.turns, default=0)
        if sum(each.source == "victim" for each in steps) > 1:
            rule = "double-satisfaction"
        elif found.kind != "gain":
            rule = "fee-burn" if found.kind == "burn" else "slow-drip"
        elif found.is_copied and (found.steps[1:] or not payments):
            rule = "front-running"
        elif not payments and self._guards(ending).admits_strangers:
            rule = "anyone-can-spend"
        else:
            rule = "takeover" if len(found.steps) > 1 else "unpinned-amount"
        return rule, ending, offset

    def _doubts(self, found: list[AuditFinding]) -> Iterator[AuditFinding]:
        """Where the search may have failed only because its guesses at the witness were wrong."""
        program = self._program
        flagged = {number for each in found for number in each.paths}
        unsigned = [
            ending
            for ending in program.endings
            if flagged.isdisjoint(self._numbers[route_of(ending)])
            and not self._guards(ending).outputs_signed
            and not self._is_noted(("pays",), ending)
        ]
        missed = [path for path, amount in self._amounts.items() if amount is None]
        all_missed = len(missed) == len(program.endings)
        guessed = [e for e in missed if any(one.is_guess for one in program.shapes[e].values())]
        doubtful = missed if all_missed else [*guessed, *filter(is_past_bounds, missed)]
        gaps = [each for each in unsigned if each in doubtful]
        looks_open = list(filter(self._looks_open, unsigned))
        tried = [each for each in looks_open if each not in missed]
        doubted = {*gaps, *self._search.closed_paths(self._start.victim, tried)}
        doubted |= {each for each in tried if self._guards(each).has_short_payee}
        for ending in (each for each in looks_open if each in doubted):
            doubt = finding("anyone-can-spend", max(ending.state.turns, default=0))
            yield _placed(doubt._replace(paths=self._numbers[route_of(ending)]), self._contract)
        if gaps:
            names = ", ".join(dict.fromkeys(map(self._name, gaps[:8])))
            more = " and more" * bool(gaps[8:])
            self._gaps.append(f"the search found no witness at all for {names}{more}")

    def _looks_open(self, ending: Ending) -> bool:
        guards = self._guards(ending)
        if not guards.admits_strangers or guards.payments or ending.state.merged:
            return False
        # A key that is cut from other bytes, or another input, may be a guard all the same.
        keys = (key for e in ending.named(*SIGNATURE_CHECKS) for key in signed_parts(e)[1])
        may_rely_on_others = self._program.foreign_reads and not guards.may_have_secret
        return not may_rely_on_others and all(key.op != "OpSubstr" for key in keys)

    def _of_whole_script(self) -> Iterator[AuditFinding]:
        program, contract = self._program, self._contract
        if (count := count_sig_ops(program.script)) > MAX_STANDARD_SIG_OPS:
            yield AuditFinding(
                "non-standard",
                f"nodes would relay no spend: the script has {count} signature checks, counting "
                f"branches not taken, and the limit is {MAX_STANDARD_SIG_OPS}",
                "share one check between branches, and push a multisig's key count just before it",
                0,
            )
        if not program.walk.complete:
            return
        if not program.endings:
            offset, reason = program.walk.dead_end
            yield _placed(finding("unspendable", max(0, offset), reason), contract)
        elif all(each.least.excess for each in self._paths):
            yield finding("unspendable", 0, "every spend is too heavy for a block")
        elif contract:
            for branch in _dead(contract, [e for e in contract.branches if e not in self._taken]):
                place = str(branch.place) if branch.place.line else None
                yield finding("dead-branch", None, branch)._replace(place=place)

    def _takes(self, parties: Mapping[str, bytes]) -> Iterator[Take]:
        """Each party's key is replaced by one that the search can sign with."""
        script = self._program.script
        scripts = {
            name: with_stand_in(script, key, STRANGER.keys[0]) for name, key in parties.items()
        }
        if script in scripts.values():
            raise InputError("the script holds neither that party's public key nor a hash of it")
        if parties and self._intent.verbs:
            scripts = {"a stranger": script} | scripts
        return map(self._take, scripts, scripts.values())

    def _take(self, party: str, script: bytes) -> Take:
        search = Search(self._search.allowance, self._is_intended, Budget(MAX_WORK // 20))
        best = search.best_take(Victim(search.program(script), self._start.victim.amount))
        if best is None:
            return Take(party, 0, waits=() if search.complete else ("not decided",))
        branches = map(self._name_in, best.transactions, (each[0] for each in best.steps))
        delays = (each for tx in best.transactions for each in waits(tx))
        return Take(party, best.gain, tuple(branches), tuple(delays))

    def _bounds(self) -> str:
        inputs, outputs = slots([self._program])
        return (
            f"a stranger's gain of over {format_kas(self._search.allowance)} a spend, from UTXOs "
            f"of {format_kas(self._start.victim.amount)}, in up to {MAX_TRANSACTIONS} transactions "
            f"of up to {inputs} inputs and {outputs} outputs"
        )


def _dead(contract: Contract, untaken: list[Branch]) -> list[Branch]:
    """Those that have no path whatever the state is."""
    state = [contract.pushes.get(each.name) for each in contract.fields if each.role == "state"]
    if not (untaken and state):
        return untaken
    offsets = []
    for each in instructions(contract.script):
        if (push := contract.script[each.offset : each.end]) in state:
            state.remove(push)
            offsets.append(each.offset)
    walk = Walk(contract.script, open_pushes=offsets)
    live = [branch for each in endings(walk) for branch, _ in branches_taking(each, contract)]
    return [each for each in untaken if walk.complete and each not in live]


def _placed(found: AuditFinding, contract: Contract | None) -> AuditFinding:
    """Generated code, and the end of the script, take the last line that came before."""
    if contract is None or found.offset is None:
        return found
    places = (site.place for at, site in sorted(contract.source_map.items()) if at <= found.offset)
    place = [None, *filter(None, places)][-1]
    return found._replace(place=str(place) if place else None)


def _merged(found: Iterable[AuditFinding]) -> list[AuditFinding]:
    """One finding for each cause, the proven first and by their gain."""
    causes: dict[Hashable, AuditFinding] = {}
    for each in sorted(found, key=lambda each: -each.theft.gain if each.theft else 0):
        cause = each.rule, each.message if each.offset is None or not each.paths else each.offset
        if each.rule == "non-standard":
            cause = each.rule, each.fix
        first = causes.setdefault(cause, each)
        causes[cause] = first._replace(paths=tuple(dict.fromkeys(first.paths + each.paths)))
    return list(causes.values())
