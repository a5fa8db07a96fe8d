"""Dice channels: any number of bets on one UTXO, played off the chain.

What is exported here does no input or output, so that a command, a simulation and a browser can
all drive it.
"""

from kforge_script.dice.channel.bets import Result, SignedBet, Voucher, odds
from kforge_script.dice.channel.channel import Channel, Duty, Step
from kforge_script.dice.channel.history import ChannelHistory
from kforge_script.dice.channel.house import Account, House, Table
from kforge_script.dice.channel.messages import ChannelError, Message
from kforge_script.dice.channel.player import Application, Limits, Player
from kforge_script.dice.channel.receipts import Receipt
from kforge_script.dice.channel.terms import ChannelTerms
from kforge_script.dice.channel.verification import ChannelProof, verify

__all__ = [
    "Account",
    "Application",
    "Channel",
    "ChannelError",
    "ChannelHistory",
    "ChannelProof",
    "ChannelTerms",
    "Duty",
    "House",
    "Limits",
    "Message",
    "Player",
    "Receipt",
    "Result",
    "SignedBet",
    "Step",
    "Table",
    "Voucher",
    "odds",
    "verify",
]
