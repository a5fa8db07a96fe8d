"""From spends and outputs to a signed transaction that the node accepts."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import wraps
from typing import NamedTuple, ParamSpec

from kforge_script.build.fees import Rate, fee_policy, sompi
from kforge_script.build.needs import Needs
from kforge_script.build.selection import select
from kforge_script.build.signing import Spend, sign_spends
from kforge_script.build.vetting import vet
from kforge_script.engine import Oracle
from kforge_script.engine.machine import NO_ANSWERS
from kforge_script.engine.observer import drafting
from kforge_script.errors import InputError, RefusedError, expect, unsigned
from kforge_script.rules import check
from kforge_script.tx import (
    Address,
    Binding,
    Coin,
    Output,
    ScriptPublicKey,
    Signer,
    Transaction,
    format_kas,
)
from kforge_script.tx.keys import as_signer
from kforge_script.tx.mass import storage_mass
from kforge_script.tx.transaction import NATIVE_LANE, genesis_id

# As a binding's id, this asks the builder to start a covenant and to derive its id.
NEW_COVENANT = bytes(32)

# A script may ask for more than whatever it is given, such as its own lock time plus one.
_MAX_ROUNDS = 64

Payee = Address | ScriptPublicKey
_P = ParamSpec("_P")


class ChangeForfeitedWarning(UserWarning):
    """Change too small to be mined has gone to the miner."""


class UnknownCovenantWarning(UserWarning):
    """A UTXO was chosen as plain money, from a listing that does not give covenant ids."""


class Built(NamedTuple):
    """A transaction, the change that it gives up as fee, and UTXOs that may have a covenant id."""

    transaction: Transaction
    forfeited: int = 0
    unknown_ids: tuple[Coin, ...] = ()

    @property
    def warnings(self) -> list[UserWarning]:
        found: list[UserWarning] = []
        if self.forfeited:
            change = format_kas(self.forfeited)
            message = f"change of {change} is too small to keep, and goes to the miner"
            found.append(ChangeForfeitedWarning(message))
        if self.unknown_ids:
            message = (
                "the listing gives no covenant ids, so its UTXOs are spent as plain money; "
                "if this key was ever sent a covenant's UTXO, take the listing from a node"
            )
            found.append(UnknownCovenantWarning(message))
        return found


def with_warnings(preparing: Callable[_P, Built]) -> Callable[_P, Transaction]:
    """The form for a caller who wants just the transaction, and must still hear of a loss."""

    @wraps(preparing)
    def building(*arguments: _P.args, **options: _P.kwargs) -> Transaction:
        built = preparing(*arguments, **options)
        for warning in built.warnings:
            warnings.warn(warning, stacklevel=2)
        return built.transaction

    return building


def script_of(payee: Payee) -> ScriptPublicKey:
    if not isinstance(payee, Address | ScriptPublicKey):
        kind = type(payee).__name__
        hint = "; give its .address" if hasattr(type(payee), "address") else ""
        raise InputError(f"a payee is an Address or a ScriptPublicKey, not {kind}{hint}")
    return payee.script if isinstance(payee, Address) else payee


def pay(payee: Payee, amount: int, covenant: Binding | None = None) -> Output:
    return Output(sompi("an output's amount", amount), script_of(payee), covenant)


@drafting()
def prepare(
    spends: Sequence[Spend] = (),
    outputs: Sequence[Output] = (),
    *,
    payer: Signer | Address | bytes | None = None,
    coins: Iterable[Coin] = (),
    change: Payee | Output | None = None,
    fee: int | None = None,
    fee_rate: Rate | None = None,
    max_fee: int | None = None,
    version: int | None = None,
    lock_time: int = 0,
    payload: bytes = b"",
    lane: bytes = NATIVE_LANE,
    gas: int = 0,
    oracle: Oracle = NO_ANSWERS,
    checked: bool = True,
) -> Built:
    """Spend `spends` into `outputs`, adding as many of the payer's `coins` as that takes.

    What is left after the fee goes to `change`, or else to the payer, in a last output. With
    neither, it is all fee. Given only `coins` and `change`, it sweeps all the UTXOs there.
    An `Output` as `change`, such as a covenant's successor, keeps its binding and not its amount.
    Budgets and locks are found by running the scripts, so a signer may be asked more than once.
    A public key in a signer's place gives a draft, which `sign` finishes.
    Unless `checked` is off, a transaction that fails a rule or wastes money is an error.
    """
    for name, several in (("spends", spends), ("outputs", outputs), ("coins", coins)):
        if isinstance(several, Spend | Output | Coin):
            raise InputError(f"{name} takes a list, even of one")
    signer = None if payer is None else as_signer(payer)
    oracle = oracle._replace(placeholders_pass=True)
    policy = fee_policy(fee, fee_rate, max_fee)
    rest = change if isinstance(change, Output) or change is None else pay(change, 0)
    if version is None and rest and rest.covenant:
        version = 1
    frame = _frame(tuple(outputs), version, lane, gas, payload)
    needs = Needs(unsigned("lock_time", lock_time))
    spends = tuple(spends)
    wallet = payer_utxos(coins, signer, spends)
    if signer and not rest:
        rest = pay(ScriptPublicKey.pay_to_key(signer.public), 0)
    swept: list[Coin] = []
    if signer and change and not (spends or frame.outputs or payload):
        spends, swept, wallet = [Spend.of_key(coin, signer) for coin in wallet], wallet, []

    def spends_with(added: Sequence[Coin]) -> list[Spend]:
        return [*spends, *(Spend.of_key(coin, signer) for coin in added if signer)]

    def draft_with(added: Sequence[Coin]) -> Transaction:
        inputs = [needs.input(i, each, frame.version) for i, each in enumerate(spends_with(added))]
        return replace(frame, inputs=tuple(inputs), lock_time=needs.lock_time)

    for _ in range(_MAX_ROUNDS):
        choice = select(draft_with, wallet, rest, policy)
        if rest is change and rest and len(choice.draft.outputs) == len(frame.outputs):
            raise RefusedError("what the outputs and the fee leave is too little for the successor")
        tx = sign_spends(_finished(choice.draft), spends_with(choice.added))
        report = check(tx, oracle=oracle)
        if not needs.learn(report, len(spends), oracle):
            break
    if not checked:
        return Built(tx)
    vet(report, policy, choice.forfeited, oracle)
    unknown = tuple(coin for coin in (*swept, *choice.added) if not coin.covenant_known)
    return Built(tx, choice.forfeited, unknown)


build = with_warnings(prepare)


def _frame(
    outputs: tuple[Output, ...], version: int | None, lane: bytes, gas: int, payload: bytes
) -> Transaction:
    """The transaction without its inputs, in the lowest version that can hold it."""
    for output in outputs:
        expect("each output", output, Output)
    expect("payload", payload, bytes)
    if not isinstance(lane, bytes) or len(lane) != len(NATIVE_LANE):
        raise InputError("lane must be 20 bytes: a 4-byte name, then 16 zero bytes")
    if version is None:
        version = int(lane != NATIVE_LANE or any(output.covenant for output in outputs))
    elif not isinstance(version, int) or version not in (0, 1):
        raise InputError("version must be 0 or 1")
    return Transaction((), outputs, version, 0, lane, unsigned("gas", gas), payload)


def payer_utxos(
    coins: Iterable[Coin], payer: Signer | None, spends: Sequence[Spend] = ()
) -> list[Coin]:
    """The payer's UTXOs, once each. One with a covenant id is more than money, and stays.

    Once the key is seen to hold such a UTXO, so does any whose listing leaves the id out.
    """
    unique = {coin.outpoint: coin for coin in coins}
    for spend in spends:
        expect("each spend", spend, Spend)
        unique.pop(spend.coin.outpoint, None)
    if payer is None:
        if unique:
            raise InputError("coins need a payer to sign for them")
        return []
    own = ScriptPublicKey.pay_to_key(payer.public)
    held = [coin for coin in unique.values() if coin.script == own]
    wary = any(c.covenant_id for c in (*held, *(each.coin for each in spends)) if c.script == own)
    return [coin for coin in held if not coin.covenant_id and (coin.covenant_known or not wary)]


def _finished(draft: Transaction) -> Transaction:
    """Fill in what depends on the final amounts: new covenant ids and the storage mass."""
    outputs = list(draft.outputs)
    if draft.version:
        for (author, claimed), indices in draft.covenants.geneses.items():
            if claimed == NEW_COVENANT:
                binding = Binding(author, genesis_id(draft, author, indices))
                for index in indices:
                    outputs[index] = replace(outputs[index], covenant=binding)
    storage = storage_mass(draft.coins or (), outputs)
    return replace(draft, outputs=tuple(outputs), storage_mass=storage or 0)
