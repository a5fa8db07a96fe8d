"""The contents of vectors/channel.json: one channel's messages, and each way that it can end."""

import json
from functools import partial
from itertools import count
from typing import Any
from unittest.mock import patch

from kforge_script.dice.channel import Application, Channel, House, Limits, Table, builders
from kforge_script.dice.channel.messages import message
from kforge_script.dice.channel.terms import CHANNEL_PROGRAM
from kforge_script.formats import write_transaction
from kforge_script.tx import PrivateKey, Transaction, curve, kas
from tools.arena_vectors import HOUSE, PLAYER, SCORE, public_bytes

FORMAT = 1
NETWORK = "testnet-10"
WAGERS = [("1", "49.5"), ("0.1", "1"), ("2.5", "90"), ("0.00012345", "33.3333"), ("1", "50")]


def generate() -> str:
    """Signatures and the player's secrets are random in earnest, and must repeat here."""
    drawn = (public_bytes(f"channel secret {number}") for number in count())
    with (
        patch.object(curve, "sign_schnorr", partial(curve.sign_schnorr, entropy=bytes(32))),
        patch("os.urandom", lambda size: next(drawn)),
    ):
        return json.dumps(_vectors(), indent=1) + "\n"


def _vectors() -> dict[str, Any]:
    house_key, wallet = PrivateKey(HOUSE.secret), PrivateKey(PLAYER.secret)
    table = Table(100, kas(1), 10, kas(50), kas(500), kas(20), 864_000, 216_000)
    house = House(NETWORK, house_key, table, lambda account: None)
    house.anchors, house.now = [HOUSE.coin("channel anchor", 1)], SCORE + table.depth
    coins, entries, messages = [PLAYER.coin("deposit", 258)], [], []

    def ask(request: dict[str, Any]) -> dict[str, Any]:
        messages.append({"request": request, "reply": house.answer(request, coins)})
        return messages[-1]["reply"]

    ask(message("table"))
    application = Application(NETWORK, wallet, coins, kas(10))
    offer = ask(application.request())
    player, fund = application.accept(offer, Limits(), public_bytes("block"), entries.append)
    ask(fund)
    terms, key = player.terms, PrivateKey(bytes.fromhex(entries[0]["key"]))
    account = house.accounts[terms.id]
    funding = builders.signed_funding(terms, account.signatures)
    house.observe(account, opened := Channel(terms).after(funding, SCORE))
    ask(player.status())
    results = []
    for stake, chance in WAGERS:
        voucher = player.history.voucher
        results.append(player.result(ask(player.bet(kas(stake), chance))))
    close, last = player.closed(ask(player.close(opened))), results[-1]

    claim = builders.build_claim(opened, voucher, last.bet, key)
    notice, stale = (builders.build_notice(opened, each, house_key) for each in (last, results[0]))
    claimed, noticed, lied = (opened.after(tx, SCORE) for tx in (claim, notice, stale))
    endings = [
        [close],
        [claim, builders.build_settle(claimed, last, house_key)],
        [claim, builders.build_forfeit(claimed, key)],
        [notice, builders.build_settle(noticed, last, house_key)],
        [stale, builders.build_punish(lied, player.history.voucher)],
    ]
    constants = terms.covenant().values
    return {
        "format": FORMAT,
        "program": CHANNEL_PROGRAM,
        "keys": {"house": HOUSE.secret.hex(), "wallet": PLAYER.secret.hex()},
        "idPreimage": terms.preimage().hex(),
        "channelId": terms.id.hex(),
        "constants": {name: value for name, value in constants.items() if type(value) is int},
        "script": terms.covenant().script.hex(),
        "messages": messages,
        "entries": entries,
        "results": [result.to_dict() for result in results],
        "funding": write_transaction(funding),
        "endings": [_steps(opened, transactions) for transactions in endings],
    }


def _steps(channel: Channel, transactions: list[Transaction]) -> list[dict[str, Any]]:
    for tx in transactions:
        channel = channel.after(tx, SCORE)
    return [
        {"branch": step.branch, "transaction": write_transaction(step.transaction)}
        for step in channel.steps[1:]
    ]
