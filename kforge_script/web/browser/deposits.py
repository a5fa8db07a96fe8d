"""Money at the page's own address, which any wallet can pay: quoting it, and giving it back."""

import os
from typing import NamedTuple

from kforge_script.build import prepare
from kforge_script.chain import Chain, broadcast, spendable_coins
from kforge_script.dice.channel import Application, Channel, ChannelTerms, Limits, builders
from kforge_script.dice.channel.client import Ask
from kforge_script.dice.channel.messages import message, read_reply
from kforge_script.dice.channel.on_chain import congestion_rate
from kforge_script.dice.channel.player import Reply
from kforge_script.dice.channel.terms import RESERVE, SETTLEMENT_FEE, read_inputs
from kforge_script.dice.narration import duration
from kforge_script.errors import RefusedError
from kforge_script.formats import Fields
from kforge_script.tx import Address, Coin, Outpoint, PrivateKey, format_kas, kas

# A transaction of this many P2PK inputs is well within a block's mass.
_SWEPT_AT_ONCE = 64


class Offer(NamedTuple):
    application: Application
    reply: Reply
    terms: ChannelTerms


class Deposit:
    def __init__(self, chain: Chain, ask: Ask, key: PrivateKey, payee: Address) -> None:
        self._chain, self._ask, self._key, self._payee = chain, ask, key, payee

    def coins(self) -> list[Coin]:
        return sorted(spendable_coins(self._chain, self._key), key=lambda coin: -coin.amount)

    def _application(self, coins: list[Coin], amount: int | None) -> Application:
        chain, rate = self._chain, congestion_rate(self._chain)
        return Application(
            chain.network, self._key, coins, amount, payee=self._payee, fee_rate=rate
        )

    def advertised(self) -> dict[str, str]:
        """The house's terms before any money moves. A trial channel vets and prices them."""
        network, table = self._chain.network, read_reply(self._ask(message("table")), "table")
        if table.text("network") != network:
            raise RefusedError(f"the house is on {table.text('network')[:20]}, not {network}")
        if not table.flag("open"):
            raise RefusedError("the house is winding down, and opens no channels")
        least, backing = table.integer("minDeposit"), table.integer("maxBacking")
        coin = Coin(Outpoint(os.urandom(32), 0), least + kas(10), self._key.address.script)
        request = Fields(self._application([coin], None).request())
        house = Address.parse(table.text("house"), network).script
        terms = ChannelTerms(
            network,
            Coin(Outpoint(os.urandom(32), 0), backing + kas(10), house),
            read_inputs(request, network),
            request.integer("fee"),
            request.hex("player", 32),
            self._payee.script,
            request.integer("deposit"),
            backing,
            *map(table.integer, ("most", "edgeBps", "grace", "window")),
        )
        Limits().check(terms)
        return self.describe(terms) | {"Pay at least": format_kas(least + RESERVE + terms.fee)}

    def describe(self, terms: ChannelTerms) -> dict[str, str]:
        funded = Channel(terms).after(terms.funding())
        closing = builders.close_fee(funded, terms.deposit, congestion_rate(self._chain))
        return {
            "House edge": f"{terms.edge_bps / 100:g}%",
            "Fee for a bet": "none",
            "Network fee to open": format_kas(terms.fee),
            "Network fee to cash out": format_kas(closing),
            "Reserve, returned less closing fees": format_kas(RESERVE),
            "Fee if the house has to settle instead": format_kas(SETTLEMENT_FEE),
            "Most that a bet can win": format_kas(terms.most),
            "Most that you can win in all": format_kas(terms.backing),
            "Longest that a stalling house holds your money": duration(terms.window),
        }

    def offer(self, coins: list[Coin], amount: int | None) -> Offer:
        application = self._application(coins, amount)
        reply = self._ask(application.request())
        return Offer(application, reply, application.terms_in(reply, Limits()))

    def give_back(self) -> int:
        """Send what the address holds to the payee, and give the amount that arrives."""
        if not (coins := self.coins()[:_SWEPT_AT_ONCE]):
            raise RefusedError("the deposit address holds nothing")
        rate, to = congestion_rate(self._chain), self._payee.script
        tx = prepare([], [], payer=self._key, coins=coins, change=to, fee_rate=rate).transaction
        broadcast(self._chain, tx)
        return tx.outputs[0].amount
