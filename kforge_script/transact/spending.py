"""Spending one UTXO of a covenant, with the outputs that its script turns out to ask for.

A script that pins an output compares that output's script with one that it holds or builds. So a
trial pays a marker, and whatever the marker is compared with is what the output must pay.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from math import inf
from typing import Any, NamedTuple

from kforge_script.build import Built, Spend, prepare
from kforge_script.build.builder import Payee, script_of
from kforge_script.build.fees import fee_policy
from kforge_script.build.vetting import DEFAULT_MAX_FEE
from kforge_script.chain.lineage import Held
from kforge_script.contract import Catalog
from kforge_script.contract.successors import output_contracts
from kforge_script.covenant import Covenant
from kforge_script.engine import Machine, Oracle, Run, run_input
from kforge_script.engine.meter import MAX_UNITS
from kforge_script.engine.observer import drafting
from kforge_script.errors import InputError, RefusedError, UndecidedError
from kforge_script.rules import RejectedError
from kforge_script.script import CODES
from kforge_script.tx import (
    Address,
    Binding,
    Coin,
    Output,
    ScriptPublicKey,
    Transaction,
    format_kas,
    kas,
    mass_of,
)
from kforge_script.tx.curve import compressed_key, is_secret

MAX_OUTPUTS = 4

_MARKERS = [ScriptPublicKey.pay_to_script(b"kforge marker %d" % n) for n in range(MAX_OUTPUTS)]
_COMPARISONS = (CODES["OpEqual"], CODES["OpEqualVerify"])
_MAX_FEE_ROUNDS = 8
_MAX_FITTINGS = 64
_MAX_FEE_ALLOWANCE = kas(1)  # what a script may leave for the fee, and still owe a payee the rest
_GROWTH = kas(1_000)
_ONCE_SIGNED = Oracle(placeholders_pass=True)


class _Plan(NamedTuple):
    """The output at `rest` holds what the others leave, so it is the one that pays the fee.

    The one at `payment` holds the amount that was asked for, and is yet to be given a payee.
    """

    outputs: Sequence[Output]
    rest: int
    payment: int | None = None

    def less(self, fee: int) -> list[Output]:
        outputs = list(self.outputs)
        if (left := outputs[self.rest].amount - fee) <= 0:
            raise RefusedError(
                f"the UTXO is too small for these outputs and {format_kas(fee)} in fees"
            )
        outputs[self.rest] = replace(outputs[self.rest], amount=left)
        return outputs


class _Fitting(NamedTuple):
    """Outputs with markers replaced by what the script asked for, and how far that gets."""

    outputs: Sequence[Output]
    transaction: Transaction
    run: Run


def spend(
    held: Held,
    branch: str,
    arguments: Mapping[str, Any] | None = None,
    *,
    to: Payee | None = None,
    amount: int | None = None,
    state: Mapping[str, Any] | None = None,
    **options: Any,
) -> Built:
    """Pay `to` everything, or else `amount` with the rest staying in the covenant.

    Without `to`, the outputs are those that the branch requires, such as its successor. `state` is
    for a branch that leaves the successor's state open. `options` are those of `build`: the fee
    comes out of the UTXO unless there is a `payer`.
    """
    utxo, covenant = held
    if covenant is None:
        raise UndecidedError(f"no transaction has shown the state of UTXO {utxo.outpoint}")
    if isinstance(to, Address):
        to.on(covenant.network)
    if amount is not None and not 0 < amount < utxo.amount:
        raise InputError(f"the amount must be less than the UTXO's {format_kas(utxo.amount)}")
    if state and to and amount is None:
        raise InputError("a payment of everything leaves no successor to have a state")
    unlocking = covenant.unlock(utxo, branch, **(arguments or {}))
    refuse_private_keys(_signers(unlocking), covenant.script)
    successor = covenant.with_values(**state) if state else None
    own_fee = 0 if options.get("payer") else options.get("fee") or 0
    plans = _plans(utxo, script_of(to) if to else None, amount, successor)
    plan, run = _best(plans, unlocking, covenant, own_fee)
    plan = _without_markers(plan, run, covenant, amount)
    try:
        built = _paid(unlocking, plan, options)
    except RejectedError as error:
        if run.error is None and not own_fee and not options.get("payer"):
            _blame_the_fee(error)
        raise
    if amount or not to:
        guessed = [plan.rest] if amount else range(len(plan.outputs))
        _refuse_gifts(unlocking, built.transaction, guessed, covenant)
    return built


def refuse_private_keys(given: Iterable[bytes], public_keys: bytes) -> None:
    """Half of all private keys also read as public ones, and would then be published."""
    for key in given:
        if len(key) == 32 and is_secret(key) and compressed_key(key)[1:] in public_keys:
            raise InputError("a private key was given where a public key goes; write @KEY_FILE")


def _signers(unlocking: Spend) -> list[bytes]:
    return [each.signer.public for each in unlocking.to_sign]


def _plans(
    utxo: Coin, to: ScriptPublicKey | None, amount: int | None, successor: Covenant | None
) -> Iterator[_Plan]:
    bindings = [Binding(0, utxo.covenant_id), None] if utxo.covenant_id else [None]
    if amount is not None:
        payment = Output(amount, to or _MARKERS[0])
        kept = Output(
            utxo.amount - amount, successor.lock if successor else _MARKERS[1], bindings[0]
        )
        yield _Plan([payment, kept], 1, None if to else 0)
        yield _Plan([kept, payment], 0, None if to else 1)
    elif to:
        yield _Plan([Output(utxo.amount, to)], 0)
    elif successor:
        yield _Plan([Output(utxo.amount, successor.lock, bindings[0])], 0)
    else:
        for count in range(1, MAX_OUTPUTS + 1):
            share, odd = divmod(utxo.amount, count)
            shares = [*[share] * (count - 1), share + odd]
            for binding in bindings:
                outputs = [Output(n, to, binding) for n, to in zip(shares, _MARKERS, strict=False)]
                yield _Plan(outputs, count - 1)


def _best(
    plans: Iterable[_Plan], unlocking: Spend, covenant: Covenant, fee: int
) -> tuple[_Plan, Run]:
    """The first that passes, or else the one that gets furthest. It must leave no choice."""

    def trial(plan: _Plan, outputs: Sequence[Output]) -> Transaction:
        paid = plan._replace(outputs=outputs).less(fee)
        return prepare([unlocking], paid, checked=False).transaction

    def reach(plan: _Plan, fitting: _Fitting) -> tuple[float, bool]:
        """If the script allows it, the covenant keeps the rest, and never just the payment."""
        kept = _successors(fitting.transaction, covenant) if plan.outputs[1:] else []
        if kept == [plan.payment]:
            return -1, False
        return (fitting.run.offset or 0) if fitting.run.error else inf, plan.rest in kept

    tried = []
    for plan in plans:
        fittings = _fittings(plan.outputs, partial(trial, plan))
        reaches = [reach(plan, each) for each in fittings]
        best = [each for each, far in zip(fittings, reaches, strict=True) if far == max(reaches)]
        tried.append((max(reaches), plan, best))
        if max(reaches)[0] == inf:
            break
    _, plan, (first, *rivals) = max(tried, key=lambda each: each[0][0])
    if rivals:
        scripts = dict.fromkeys(o.script for each in (first, *rivals[:4]) for o in each.outputs)
        payees = (str(Address.of(s, covenant.network)) for s in scripts if s not in _MARKERS)
        raise InputError(f"this branch may pay {' or '.join(payees)}; choose with --to")
    return plan._replace(outputs=first.outputs), first.run


def _fittings(
    outputs: Sequence[Output], trial: Callable[[Sequence[Output]], Transaction]
) -> list[_Fitting]:
    """One for each way to give the markers the scripts that they are compared with."""
    markers = {marker.prefixed: marker for marker in _MARKERS}

    def fit(outputs: Sequence[Output]) -> Iterator[_Fitting]:
        wanted: dict[ScriptPublicKey, dict[ScriptPublicKey, None]] = {}

        def note(machine: Machine, at: int) -> None:
            if machine.script[at] in _COMPARISONS and machine.stack[1:] and not machine.skipping:
                left, right = map(bytes, machine.stack[-2:])
                for marker, other in ((left, right), (right, left)):
                    script = ScriptPublicKey.from_prefixed(other)
                    if marker in markers and other not in markers and script.kind:
                        wanted.setdefault(markers[marker], {})[script] = None

        tx = trial(outputs)
        run = run_input(tx, 0, hook=note, oracle=_ONCE_SIGNED, limit=MAX_UNITS)
        asked = [at for at, each in enumerate(outputs) if each.script in wanted]
        # A script that passes with a marker has only made sure that the output is not something.
        if not (run.error and asked):
            yield _Fitting(outputs, tx, run)
            return
        at = asked[0]
        for script in wanted[outputs[at].script]:
            yield from fit([*outputs[:at], replace(outputs[at], script=script), *outputs[at + 1 :]])

    with drafting():
        found = list(islice(fit(outputs), _MAX_FITTINGS + 1))
    if len(found) > _MAX_FITTINGS:
        raise InputError("this branch names too many payees to try them all; choose with --to")
    return found


def _successors(tx: Transaction, covenant: Covenant) -> list[int]:
    known = output_contracts(tx, Catalog([covenant.source]))
    return [at for at, each in known.items() if each.differs_only_in_state(covenant.contract)]


def _without_markers(plan: _Plan, run: Run, covenant: Covenant, amount: int | None) -> _Plan:
    """What a payment leaves may stay in the covenant. No other payee is ever made up."""
    free = [at for at, each in enumerate(plan.outputs) if each.script in _MARKERS]
    if run.error is None and free not in ([], [plan.rest] if amount else []):
        raise InputError("this branch does not say whom to pay; give an address with --to")
    outputs = [
        replace(each, script=covenant.lock if at in free else each.script)
        for at, each in enumerate(plan.outputs)
    ]
    # A covenant id goes on only in a script; on a key it would make plain money hard to spend.
    outputs = [
        each if each.script.kind == "script-hash" else replace(each, covenant=None)
        for each in outputs
    ]
    return plan._replace(outputs=outputs)


def _refuse_gifts(
    unlocking: Spend, tx: Transaction, guessed: Sequence[int], covenant: Covenant
) -> None:
    """Where we chose an amount, only the covenant or its sole signer may get more than is due."""
    signers = list(map(ScriptPublicKey.pay_to_key, _signers(unlocking)))
    if [tx.outputs[at].script for at in guessed] == signers:
        return
    kept = _successors(tx, covenant)
    markers = dict(zip(kept, _MARKERS, strict=False))

    def passes(changes: Mapping[int, int], growth: int = 0) -> bool:
        """With these sums added to outputs, and to the UTXO. A successor's state may follow."""
        utxo = replace(unlocking.coin, amount=unlocking.coin.amount + growth)

        def trial(outputs: Sequence[Output]) -> Transaction:
            draft = replace(tx, outputs=tuple(outputs)).with_input(0, coin=utxo)
            return draft.with_input(0, signature_script=unlocking.signature_script(draft))

        same = [replace(o, amount=o.amount + changes.get(at, 0)) for at, o in enumerate(tx.outputs)]
        marked = [replace(o, script=markers.get(at, o.script)) for at, o in enumerate(same)]
        return any(not run.error for each in (same, marked) for *_, run in _fittings(each, trial))

    for index in (at for at in guessed if at not in kept):
        # A sole payee whose due grows with the UTXO, sompi for sompi, is owed the rest.
        short = {index: _GROWTH - _MAX_FEE_ALLOWANCE - 1}
        if len(guessed) == 1 and passes({index: _GROWTH}, _GROWTH) and not passes(short, _GROWTH):
            return
        output = tx.outputs[index]
        spare = min(DEFAULT_MAX_FEE, output.amount // 2)
        # What the payee gives up goes to each other output in turn, and to the miner.
        if any(passes({other: spare, index: -spare}) for other in range(len(tx.outputs))):
            payee = Address.of(output.script, covenant.network)
            raise InputError(
                f"this branch pays {payee}, and would take less than {format_kas(output.amount)}; "
                "give the outputs with --amount or --to, or from Python with build"
            )


def _blame_the_fee(error: RejectedError) -> None:
    """The script passed before the fee came out of its outputs."""
    if any(problem.input == 0 for problem in error.problems):
        error.args = (f"{error}\nThe fee cannot come out of the covenant; pay it with --key FILE",)


def _paid(unlocking: Spend, plan: _Plan, options: dict[str, Any]) -> Built:
    if options.get("payer"):
        return prepare([unlocking], plan.outputs, **options)
    policy = fee_policy(options.get("fee"), options.get("fee_rate"), None)
    fee = policy.fee or 0
    unchecked: dict[str, Any] = options | {"checked": False}
    for _ in range(_MAX_FEE_ROUNDS):
        trial = prepare([unlocking], plan.less(fee), **unchecked)
        if (due := policy.due(mass_of(trial.transaction))) <= fee:
            break
        fee = due
    return prepare([unlocking], plan.less(fee), **options)
