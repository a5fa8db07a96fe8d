"""Each field of a room and of its transactions is changed in turn."""

import copy
import json
import re
from functools import reduce
from operator import getitem

import pytest

from kforge_script import read_transaction
from kforge_script.cli.dice.verify import verify
from kforge_script.dice.room_file import room_record
from kforge_script.errors import InputError
from kforge_script.formats import write_transaction
from kforge_script.tx import PrivateKey
from tests.explain.bets import bet as played

# The fields that do not bear on a bet. Changing one must leave the result as it was.
IDLE = {
    "since": "only where a search of the chain starts",
    "mass|storageMass": "follows from the amounts, and is in no id or signature",
    "utxo.address": "repeats the coin's script, and is not read",
    "utxo.outpoint.*": "repeats the input's outpoint, and is not read",
    "utxo.blockDaaScore|utxo.isCoinbase": "says when a coin could be spent; files cannot show when",
    "utxo.covenantId": "no dice script reads one, and no signature covers it",
}
# Nobody signs a bare spend or a timeout, so anyone can rebuild it with the same payments.
IDLE_WHEN_UNSIGNED = {"sigOpCount": "only adds mass, and is not in the id"}
# These change the id too, which breaks a stated id or the link from a later step.
IDLE_WHEN_ALSO_LAST = {
    "payload": "no script reads it",
    "sequence|lockTime": "may delay the spend, but no lock that the script asks for may be lowered",
}
# A file that says it is of a later kind is unreadable, which is no verdict.
UNREADABLE = "format|program"

OTHER_TEXT = {
    "network": ["devnet", "mainnet", "nowhere"],
    "house": [str(PrivateKey.generate().address), "kaspasim:qq"],
    "address": [str(PrivateKey.generate().address)],
    "multiplier": ["2.0001", "3", "1", "0"],
    "margin": ["1.21", "1"],
    "covenantId": ["07" * 32],
    "covenant": [{"authorizingInput": 0, "covenantId": "07" * 32}],
    "payload": ["07"],
}


def flipped(text, at):
    return f"{text[:at]}{int(text[at], 16) ^ 1:x}{text[at + 1 :]}"


def other_values(name, value):
    if name == "reveals":
        return [{"either": "signed", "signed": "either"}[value]]
    if name in OTHER_TEXT:
        return OTHER_TEXT[name]
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        return [value + 1, value - 1] if value else [1]
    # In a witness these fall in the seed or the signature, and in the redeem script.
    return [flipped(value, 9), flipped(value, len(value) - 1)]


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, key))
    else:
        yield path, value


def changes(record):
    """Each field's dotted name, whether it went down, and the record with it changed."""
    for path, value in leaves(record):
        for other in other_values(path[-1], value):
            changed = copy.deepcopy(record)
            reduce(getitem, path[:-1], changed)[path[-1]] = other
            yield ".".join(map(str, path)), type(other) is int and other < value, changed


def restate(tx, how):
    if how == "removed":
        del tx["id"]
    elif how == "recomputed":
        tx["id"] = read_transaction(tx).id.hex()


def among(name, patterns):
    return any(re.fullmatch(rf"(.*\.)?({pattern})", name) for pattern in patterns)


@pytest.fixture
def verdict(tmp_path, capsys):
    def run(room, transactions):
        files = tmp_path / "room.json", tmp_path / "transactions.jsonl"
        files[0].write_text(json.dumps(room))
        files[1].write_text("\n".join(map(json.dumps, transactions)))
        try:
            status = verify(*map(str, files if transactions else files[:1]), json=True)
        except InputError as error:
            return "unreadable", str(error)
        found = json.loads(capsys.readouterr().out)
        return status, found["valid"], found.get("outcome"), found.get("roll")

    return run


INVALID = (1, False, None, None)
IDS = pytest.mark.parametrize("ids", ["stale", "recomputed", "removed"])


@IDS
def test_each_field_of_the_room(verdict, ids):
    bet = played("win")
    room = room_record(bet.room) | {"since": "07" * 32}
    transactions, wrong = list(map(write_transaction, bet.transactions)), []
    for name, _, changed in changes(room):
        if ids != "stale":
            if not name.startswith("funding.") or name == "funding.id":
                continue
            restate(changed["funding"], ids)
        found = verdict(changed, transactions)
        if re.fullmatch(UNREADABLE, name):
            # Program 1 is known, and gives another script.
            assert found == INVALID if changed["program"] == 1 else found[0] == "unreadable"
        elif found != ((0, True, "win", bet.roll) if among(name, IDLE) else INVALID):
            wrong.append((name, found))
    assert not wrong


@pytest.mark.parametrize("reveals", ["either", "signed"])
def test_each_term_of_a_room_that_nobody_has_funded(verdict, reveals):
    room = room_record(played("win", reveals).room)
    del room["funding"]
    assert verdict(room, [])[0] == 0
    wrong = {name for name, _, changed in changes(room) if verdict(changed, []) != INVALID}
    assert wrong == set(UNREADABLE.split("|"))


@IDS
@pytest.mark.parametrize(
    ("ending", "reveals", "step"),
    [
        *(("win", "either", step) for step in range(4)),
        ("lose", "signed", 2),
        ("lose", "signed", 3),
        ("room-timeout", "either", 1),
        ("player-timeout", "either", 2),
        ("house-timeout", "either", 3),
    ],
)
def test_each_field_of_a_transaction(verdict, ending, reveals, step, ids):
    bet = played(ending, reveals)
    room, honest = room_record(bet.room), list(map(write_transaction, bet.transactions))
    idle = dict(IDLE)
    if not any(each.sig_op_count for each in bet.transactions[step].inputs):
        idle |= IDLE_WHEN_UNSIGNED
        if step == len(honest) - 1 and ids != "stale":
            idle |= IDLE_WHEN_ALSO_LAST
    wrong = []
    for name, lowered, changed in changes(honest[step]):
        if name == "id" and ids != "stale":
            continue
        restate(changed, ids)
        bears = not among(name, idle) or name.endswith("scriptPublicKey.version")
        bears = bears or (ending in ("win", "room-timeout") and name.endswith("sequence"))
        bears = bears or (lowered and among(name, ["sequence|lockTime"]))
        found = verdict(room, [*honest[:step], changed, *honest[step + 1 :]])
        if found != (INVALID if bears else (0, True, ending, bet.roll)):
            wrong.append((name, found))
    assert not wrong
