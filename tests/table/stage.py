"""The house and a player in this process, on a ledger whose every block the test decides."""

from functools import partial
from itertools import takewhile

from kforge_script.chain import HistoryUnavailableError, Ledger, NodeError
from kforge_script.dice.table import House, Limits, Policy, claim, play, read_offers
from kforge_script.tx import kas
from tools.simulation.network import without_utxos
from tools.table.stage import DEPTH, TERMS, Stage


class FaultyLedger(Ledger):
    """It can be down, lag, lose or censor what it is sent, forget blocks, and hide spent UTXOs."""

    down, censoring, behind, opaque = False, False, 0, False
    stretch = None

    def __init__(self, network="simnet"):
        super().__init__(network)
        self.deaf, self.sent, self._oldest = False, [], None

    def daa_score(self):
        if self.down:
            raise NodeError("cannot reach the node")
        return super().daa_score()

    def lag(self):
        return self.behind

    def mine(self, blocks=1):
        if self.censoring:
            self._add_block(self.daa_score() + blocks, [])
        else:
            super().mine(blocks)

    def submit(self, tx):
        self.sent.append(tx)
        if not self.deaf:
            super().submit(tx)

    def prune(self):
        self.mine()
        self._oldest = self.tip()
        self.mine()

    def lose(self, scores):
        """As after a crash: the last blocks are gone, and the node knows nothing of them."""
        self.reorg(scores)
        self._abandoned.clear()

    def changes(self, since):
        oldest = self._oldest
        if since and oldest and self._heights.get(since, 0) < self._heights[oldest]:
            raise HistoryUnavailableError(since)
        changes = super().changes(since or oldest)
        changes = changes._replace(added=changes.added[: self.stretch])
        return without_utxos(changes) if self.opaque else changes


class InMemory(Stage):
    def __init__(self, folder):
        super().__init__(FaultyLedger(), folder)
        self.house, self.events = None, []

    def step(self, *, mine=True):
        if mine:
            self.chain.mine()
        if self.house:
            self.events += self.house.tick()

    def patience(self):
        return range(1_000)

    def open_house(self, *coins, terms=TERMS, **options):
        for amount in coins or [kas(100)]:
            self.chain.fund(self.house_key, amount)
        self.policy = Policy(terms, **{"rooms": 1, "depth": DEPTH, "life": 2_000} | options)
        self.restart_house()

    def restart_house(self):
        self.stop_house()
        self.house = House(self.chain, self.house_key, self.house_folder, self.policy)

    def stop_house(self):
        """As a crash would: nothing is saved or withdrawn, and the lobby is left as it was."""
        if self.house:
            self.house._books.close()
        self.house = None

    def named(self, name):
        return [event for event in self.events if event.name == name]

    def play(self, key, source=None, wait=None, approve=lambda room: True, **limits):
        offers = partial(read_offers, str(source or self.lobby))
        limits = Limits(**{"depth": DEPTH, "patience": 5} | limits)
        folder = self.folder / "tickets"
        return play(self.chain, offers, key, folder, limits, approve, wait or self._bounded())

    def claim(self, ticket, wait=False, **options):
        waiting = self._bounded() if wait else None
        return list(claim(self.chain, ticket, depth=DEPTH, wait=waiting, **options))

    def _bounded(self):
        steps = iter(range(2_000))

        def wait():
            assert next(steps, None) is not None, "the game does not end"
            self.step()

        return wait

    def tickets(self):
        return sorted((self.folder / "tickets").glob("ticket-*"))


def upto(events, name):
    """Run a player as far as its next event of this name."""
    return next(event for event in events if event.name == name)


def names(events):
    return [event.name for event in events]


def before(events, name):
    return list(takewhile(lambda event: event.name != name, events))
