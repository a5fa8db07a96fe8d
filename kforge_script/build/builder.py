"""From spends and outputs to a signed transaction that the node accepts."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace

from kforge_script.build.fees import FeePolicy, Rate
from kforge_script.build.needs import Needs
from kforge_script.build.selection import ChangeForfeitedWarning, select
from kforge_script.build.signing import Spend, sign_spends
from kforge_script.engine import Oracle
from kforge_script.engine.machine import NO_ANSWERS
from kforge_script.errors import InputError, RefusedError
from kforge_script.rules import RejectedError, Report, check
from kforge_script.tx import (
    SOMPI_PER_KAS,
    Address,
    Binding,
    Coin,
    Output,
    ScriptPublicKey,
    Signer,
    Transaction,
    format_kas,
    mass_of,
)
from kforge_script.tx.covenants import genesis_id
from kforge_script.tx.transaction import NATIVE_LANE

# As a binding's id, this asks the builder to start a covenant and to derive its id.
NEW_COVENANT = bytes(32)

# Without `max_fee`, a fee may be this much, or twice the relay minimum where that is more.
DEFAULT_MAX_FEE = SOMPI_PER_KAS // 10

Payee = Address | ScriptPublicKey


def script_of(payee: Payee) -> ScriptPublicKey:
    if not isinstance(payee, Address | ScriptPublicKey):
        raise InputError(f"a payee is an Address or a ScriptPublicKey, not {type(payee).__name__}")
    return payee.script if isinstance(payee, Address) else payee


def pay(payee: Payee, amount: int, covenant: Binding | None = None) -> Output:
    return Output(_sompi("an output's amount", amount), script_of(payee), covenant)


def _sompi(name: str, amount: int) -> int:
    if isinstance(amount, bool) or not isinstance(amount, int) or not 0 <= amount < 2**64:
        raise InputError(f'{name} must be whole sompi, such as kas("0.5"), not {amount!r}')
    return amount


def build(
    spends: Sequence[Spend] = (),
    outputs: Sequence[Output] = (),
    *,
    payer: Signer | None = None,
    coins: Iterable[Coin] = (),
    change: Payee | None = None,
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
) -> Transaction:
    """Spend `spends` into `outputs`, adding as many of the payer's `coins` as that takes.

    What is left after the fee goes to `change`, or else to the payer, in a last output. With
    neither, it is all fee. Budgets and locks are found by running the scripts, so a signer may be
    asked more than once. Unless `checked` is off, a transaction that fails a rule is an error.
    """
    if fee is not None and fee_rate is not None:
        raise InputError("give a fee or a fee_rate, not both")
    policy = FeePolicy(None if fee is None else _sompi("the fee", fee), fee_rate)
    own = ScriptPublicKey.pay_to_key(payer.public) if payer else None
    wallet = _wallet(coins, own, spends)
    rest = script_of(change) if change else own
    if version is None:
        version = int(lane != NATIVE_LANE or any(output.covenant for output in outputs))
    frame = Transaction((), tuple(outputs), version, 0, lane, gas, payload)
    needs = Needs(lock_time)

    def spends_with(added: Sequence[Coin]) -> list[Spend]:
        return [*spends, *(Spend.of_key(coin, payer) for coin in added if payer)]

    def draft_with(added: Sequence[Coin]) -> Transaction:
        inputs = [needs.input(i, each, frame.version) for i, each in enumerate(spends_with(added))]
        return replace(frame, inputs=tuple(inputs), lock_time=needs.lock_time)

    while True:
        choice = select(draft_with, wallet, rest, policy)
        tx = sign_spends(_finished(choice.draft), spends_with(choice.added))
        report = check(tx, oracle=oracle)
        if not needs.learn(report, len(spends), oracle):
            break
    if checked:
        _vet(report, max_fee, choice.forfeited)
    return tx


def _wallet(
    coins: Iterable[Coin], own: ScriptPublicKey | None, spends: Sequence[Spend]
) -> list[Coin]:
    """The payer's coins, once each. One with a covenant id is more than money, and stays."""
    unique = {coin.outpoint: coin for coin in coins}
    if unique and own is None:
        raise InputError("coins need a payer to sign for them")
    for spend in spends:
        unique.pop(spend.coin.outpoint, None)
    return [coin for coin in unique.values() if coin.script == own and not coin.covenant_id]


def _finished(draft: Transaction) -> Transaction:
    """Fill in what depends on the final amounts: new covenant ids and the storage mass."""
    outputs = list(draft.outputs)
    if draft.version:
        for (author, claimed), indices in draft.covenants.geneses.items():
            if claimed == NEW_COVENANT:
                binding = Binding(author, genesis_id(draft, author, indices))
                for index in indices:
                    outputs[index] = replace(outputs[index], covenant=binding)
    return replace(draft, outputs=tuple(outputs), storage_mass=mass_of(draft).storage or 0)


def _vet(report: Report, max_fee: int | None, forfeited: int) -> None:
    if faults := report.faults:
        raise RejectedError(report.transaction, faults)
    fee = report.fee or 0
    if not report.transaction.outputs:
        raise RefusedError(
            f"nothing would be paid out: all {format_kas(fee)} would go to the miner"
        )
    limit = max(DEFAULT_MAX_FEE, 2 * report.minimum_fee) if max_fee is None else max_fee
    if fee > limit:
        raise RefusedError(
            f"a fee of {format_kas(fee)} is absurd where {format_kas(report.minimum_fee)} would "
            f"do; send the rest somewhere, or allow more than {format_kas(limit)} with max_fee"
        )
    if forfeited:
        message = f"change of {format_kas(forfeited)} is too small to keep, and goes to the miner"
        warnings.warn(message, ChangeForfeitedWarning, stacklevel=3)
