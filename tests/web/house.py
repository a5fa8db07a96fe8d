"""A real house and a miner in a thread, on a real node, with a say over what the house answers."""

from contextlib import ExitStack, closing
from queue import Queue
from threading import Event, Thread

from kforge_script import Node, PrivateKey, kas
from kforge_script.chain import Wallet
from kforge_script.dice.channel import ChannelError, Table
from kforge_script.dice.channel.keeper import Keeper
from kforge_script.dice.channel.server import Server, bind
from kforge_script.dice.channel.store import STORE_FILE, Mirror, Store
from kforge_script.web.server import house_routes
from kforge_script.web.site import built_site

TABLE = Table(min_deposit=kas(1), window=500)
BUSY = ChannelError("busy", "not now").to_message()


class TamperingKeeper(Keeper):
    def answer(self, request):
        return self.tamper(request, super().answer(request))

    def tamper(self, request, reply):
        return reply


class LiveHouse(ExitStack):
    def __init__(self, simnet, folder):
        super().__init__()
        self.simnet, key = simnet, PrivateKey.generate()
        simnet.fund(key, kas(1000))
        self.node, look_ups = (self.enter_context(Node(simnet.url)) for _ in range(2))
        store = Store(folder / STORE_FILE, Mirror(folder / "mirror.db"), str(key.address))
        self.keeper = self.enter_context(closing(TamperingKeeper(self.node, key, TABLE, store)))
        self.wallet, self.settling, self.blocks_a_turn = Wallet(self.node, key), True, 5
        rest = (folder / "lobby.json", lambda: True, house_routes(built_site()))
        server = Server(bind("127.0.0.1:0"), self.keeper, look_ups.coins, *rest)
        self.url = server.url
        server.start()
        self.callback(server.stop)
        self._stopping, self._payments = Event(), Queue()
        (thread := Thread(target=self._run)).start()
        self.callback(thread.join)
        self.callback(self._stopping.set)

    def pay(self, address, amount):
        self._payments.put((address, amount))

    def _run(self):
        while not self._stopping.wait(0.1):
            while not self._payments.empty():
                self.simnet.fund(*self._payments.get())
            self.simnet.mine(self.blocks_a_turn)
            if self.settling:
                list(self.keeper.settle())
                self.wallet.refresh(self.node.daa_score(), {})
                list(self.keeper.open_channels(self.wallet))
