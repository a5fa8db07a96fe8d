"""Looking at a transaction from someone else, and signing exactly what was looked at."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from kforge_script.build import Signature
from kforge_script.build.vetting import limit_fee
from kforge_script.errors import InputError, RefusedError, UndecidedError
from kforge_script.formats import Pskt
from kforge_script.rules import Problem, check
from kforge_script.rules.report import MISSING_SIGNATURES
from kforge_script.script import pushed_items
from kforge_script.tx import HashType, PrivateKey, ScriptPublicKey, Signer, Transaction, format_kas
from kforge_script.tx.signatures import is_p2pk

if TYPE_CHECKING:
    from kforge_script.contract import Anatomy, Contract
    from kforge_script.transact.instance import Instance


@dataclass(frozen=True)
class Review:
    """What signing would do. `inputs` are those to be signed, each with its signer.

    `anatomies` are those of the P2SH inputs, and `successors` the outputs whose contract is known.
    `problems` are those that will remain once everyone has signed.
    """

    pskt: Pskt
    inputs: Mapping[int, Signer]
    own_scripts: frozenset[ScriptPublicKey]
    anatomies: Mapping[int, Anatomy]
    successors: Mapping[int, Contract]
    problems: tuple[Problem, ...]

    @property
    def transaction(self) -> Transaction:
        return self.pskt.transaction

    @property
    def own_change(self) -> int:
        """What the key's own addresses gain, or with a minus lose, if all its inputs are signed."""
        tx, own = self.transaction, self.own_scripts
        spent = sum(utxo.amount for utxo in tx.coins or () if utxo.script in own)
        return sum(output.amount for output in tx.outputs if output.script in own) - spent

    def continues(self, contract: Contract) -> bool:
        """Whether it is a contract whose input is to be signed, in any state."""
        signed = filter(None, (a.contract for at, a in self.anatomies.items() if at in self.inputs))
        return any(contract.differs_only_in_state(each) for each in signed if each.state)

    def sign(self) -> Pskt:
        pskt, tx = self.pskt, self.transaction
        for key in dict.fromkeys(signer.public for signer in self.inputs.values()):
            made = {
                index: Signature(signer, pskt.requests[index].hash_type).make(tx, index)[:-1]
                for index, signer in self.inputs.items()
                if signer.public == key
            }
            pskt = pskt.with_signatures(key, made)
        return pskt


def review(
    draft: Pskt | Transaction,
    key: Signer,
    *,
    inputs: Collection[int] | None = None,
    hash_types: Collection[HashType] = (),
    max_fee: int | None = None,
    templates: Iterable[Any] = (),
    instance: Instance | None = None,
) -> Review:
    """Refuses an outsize fee, and a hash type other than ALL or those in `hash_types`.

    Without `inputs`, every input that awaits this key is to be signed, and there may be none. But
    beside a contract, the key's own money or a second contract is signed only where `inputs` names
    it. With an `instance`, that contract is its covenant.
    """
    pskt = Pskt.of(draft)
    tx = pskt.transaction
    if tx.fee is None:
        raise UndecidedError("the fee is unknown, as a UTXO is missing; give --utxos or --node")
    pskt.verify_signatures()
    signers = [key, key.ecdsa] if isinstance(key, PrivateKey) else [key]
    wanted = {index: each for each in signers for index in pskt.wanted_from(each.public)}
    if inputs is not None:
        if strangers := sorted(set(inputs) - wanted.keys()):
            raise InputError(f"input {strangers[0]} does not await this key's signature")
        wanted = {index: wanted[index] for index in inputs}
    for index in wanted:
        _vet_input(pskt, index, hash_types)
    report, known = check(tx), [instance.covenant] if instance else []
    if wanted:
        limit_fee(tx.fee, report.minimum_fee, max_fee)
    found = Review(
        pskt,
        dict(sorted(wanted.items())),
        frozenset(ScriptPublicKey.pay_to_key(each.public) for each in signers),
        *_contracts(pskt, [*known, *templates]),
        tuple(problem for problem in report.faults if problem.rule != MISSING_SIGNATURES),
    )
    meant = list(instance.inputs_in(tx)) if instance else None
    if wanted and meant == []:
        raise RefusedError(f"no input spends the instance's covenant, in transaction {tx.id.hex()}")
    if inputs is None:
        _refuse_riders(found, meant)
    return found


def _contracts(pskt: Pskt, templates: list[Any]) -> tuple[dict[int, Anatomy], dict[int, Contract]]:
    tx = pskt.transaction
    hashed = [at for at, utxo in enumerate(tx.coins or ()) if utxo.script.kind == "script-hash"]
    if not hashed:  # A plain payment is signed sooner without the compilers.
        return {}, {}
    from kforge_script.contract import dissect_input
    from kforge_script.contract.successors import output_contracts
    from kforge_script.frontends import catalog_of, shipped_names

    # The file's claim only says which template to read first.
    claimed = {pskt.notes.text("contract", "")}.intersection(shipped_names())
    catalog = catalog_of(templates or claimed)
    return {at: dissect_input(tx, at, catalog) for at in hashed}, output_contracts(tx, catalog)


def _refuse_riders(found: Review, meant: Collection[int] | None) -> None:
    """Whoever drafts a contract's spend could slip in other UTXOs that this key can sign for."""
    tx, remedy = found.transaction, "name each input to sign with --input"
    plain = [index for index in found.inputs if is_p2pk(tx.inputs[index])]
    if plain and not all(map(is_p2pk, tx.inputs)) and found.own_change < -(tx.fee or 0):
        raise RefusedError(
            f"beside a contract, this spends the key's own money in input {plain[0]}, and the key "
            f"loses {format_kas(-found.own_change)}; {remedy}"
        )
    contracts = [index for index in found.inputs if index not in plain]
    if meant is None:
        meant = [index for index in contracts if _is_one_contract(found, contracts[0], index)]
    if others := [index for index in contracts if index not in meant]:
        raise RefusedError(f"input {others[0]} is another contract that awaits this key; {remedy}")


def _is_one_contract(found: Review, *indices: int) -> bool:
    one, other = (each.contract if (each := found.anatomies.get(at)) else None for at in indices)
    if one and other and one.state:
        return other.differs_only_in_state(one)
    utxos = found.transaction.coins or ()
    return len({utxos[index].script for index in indices}) == 1


def _vet_input(pskt: Pskt, index: int, hash_types: Collection[HashType]) -> None:
    hash_type, spend = pskt.requests[index].hash_type, pskt.transaction.inputs[index]
    if hash_type not in (HashType.ALL, *hash_types):
        raise RefusedError(
            f"input {index} asks for hash type {hash_type.name}, which lets others change the "
            f"transaction after you sign; allow it with --hash-type {hash_type.name}"
        )
    # A signature covers only the script's hash, so a false script could disguise another contract.
    *_, redeem_script = pushed_items(spend.signature_script) or [b""]
    lock = spend.coin.script if spend.coin else None
    if lock and lock.kind == "script-hash" and lock != ScriptPublicKey.pay_to_script(redeem_script):
        raise RefusedError(f"the redeem script of input {index} is not that of its UTXO")
