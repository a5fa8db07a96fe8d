"""What the table's page asks for: it chooses the game, and keeps a real one to a single tab."""

import json
import os
from dataclasses import replace
from typing import Any

import services
from pyodide.ffi import can_run_sync, run_sync

from kforge_script.chain import Node
from kforge_script.errors import InputError, KforgeError, RefusedError
from kforge_script.spans import one_line
from kforge_script.tx import Address
from kforge_script.web.browser.games import Practice, TableGame, View
from kforge_script.web.browser.links import JsonRpc
from kforge_script.web.browser.real_game import RealGame
from kforge_script.web.browser.storage import BrowserJournal, StorageError, Visit

_ELSEWHERE = {"stage": "elsewhere", "mode": "real", "kept": 0, "rows": [], "log": [], "pollIn": 0.5}


class TablePage:
    """`game` is None while another tab has the real one."""

    def __init__(self) -> None:
        self.game: TableGame | None = None
        self.arm_mainnet = False
        self._must_read_again = False
        self._storage_fault, self._entries_at_fault = "", 0

    def answer(self, method: str, arguments: dict[str, Any]) -> View:
        reply: View = {}
        if isinstance(self.game, RealGame) and not services.holdsLock():
            self._switch(None)
        try:
            if not (action := getattr(self, method, None) or getattr(self.game, method, None)):
                raise RefusedError("the table has moved on since that was asked")
            reply = action(**arguments) or {}
        except KforgeError as error:
            reply = {"error": one_line(str(error))}
            if isinstance(error, StorageError) and isinstance(self.game, RealGame):
                # The game stays, for its recovery file. It can send nothing that is not stored.
                self._must_read_again = True
                self._storage_fault, self._entries_at_fault = reply["error"], len(self.game.entries)
        if isinstance(self.game, RealGame) and 0 < len(self.game.entries) == self._entries_at_fault:
            reply["unsaved"] = self._storage_fault
        return (self.game.view() if self.game else _ELSEWHERE) | reply

    def _switch(self, game: TableGame | None) -> None:
        if isinstance(self.game, RealGame):
            self.game.hang_up()
        if isinstance(game, Practice):
            services.releaseLock()
        self.game, self._must_read_again = game, False

    def _stored(self) -> tuple[BrowserJournal, Visit | None]:
        journal = BrowserJournal("visit")
        return journal, Visit.last_in(journal)

    def poll(self) -> None:
        if self.game is None:
            self.start()
        elif isinstance(game := self.game, RealGame):
            if self._must_read_again:
                game.rest()
                self._switch(game := RealGame(game.visit))
            game.poll()
            if game.ending and not game.visit.finished:
                game.visit = replace(game.visit, finished=True)
                game.visit.save(self._stored()[0])

    def start(self, take_over: bool = False) -> None:
        try:
            visit = self._stored()[1] if _can_play_for_real() else None
        except KforgeError as error:
            self._switch(Practice())
            raise StorageError(f"if you have a channel here, reload: {error}") from None
        if not (visit and visit.active):
            self._switch(Practice())
        elif run_sync(services.takeLock(take_over)):
            # The tab that had the lock may have written since we looked.
            self._switch(RealGame(self._stored()[1] or visit))
        else:
            self._switch(None)

    def connect(self, house: str, node: str, payee: str) -> None:
        if not _can_play_for_real():
            raise RefusedError(
                "real play needs HTTPS or localhost, and Chrome 137, Firefox 153 or Safari 27"
            )
        journal, last = self._stored()
        if (last and last.active) or not run_sync(services.takeLock(False)):
            self._switch(None)
            return
        try:
            self._require_armed(network := self._network_of(node))
            address = str(Address.parse(payee.strip(), network))
            key, channel = (last.key, last.channel + 1) if last else (os.urandom(32).hex(), 1)
            game = RealGame(Visit(key, network, house.strip(), node.strip(), address, channel))
            if address == game.view()["address"]:
                raise InputError("that is this page's deposit address; give one of your wallet's")
            game.vet_house()
            game.visit.save(journal)
        except KforgeError:
            services.releaseLock()
            raise
        self._switch(game)

    def _network_of(self, url: str, expected: str | None = None) -> str:
        with Node(url, expected, transport=JsonRpc()) as node:
            return node.network

    def _require_armed(self, network: str) -> None:
        """Only a new channel is refused: one that is open must always be able to end."""
        if network == "mainnet" and not self.arm_mainnet:
            raise RefusedError("mainnet is off, as this site was built without --arm-mainnet")

    def accept(self) -> None:
        if isinstance(self.game, RealGame):
            self._require_armed(self.game.visit.network)
            self.game.accept()

    def change_node(self, node: str) -> None:
        if isinstance(self.game, RealGame):
            self._network_of(node, self.game.visit.network)
            self._move_to(replace(self.game.visit, node=node.strip()))

    def again(self, stay: bool = True) -> None:
        """A new channel at the same house, or else back to practice."""
        if not isinstance(self.game, RealGame):
            self.start()
        elif not self.game.can_be_left:
            raise RefusedError("money is still at the table; take it back or cash out first")
        else:
            visit = self.game.visit
            if stay:
                self._require_armed(visit.network)
            self._move_to(replace(visit, channel=visit.channel + 1, active=stay, finished=False))

    def _move_to(self, visit: Visit) -> None:
        visit.save(self._stored()[0])
        self._switch(RealGame(visit) if visit.active else Practice())


def _can_play_for_real() -> bool:
    return bool(can_run_sync() and services.hasLocks())


_page = TablePage()


def answer(request: str) -> str:
    asked = json.loads(request)
    _page.arm_mainnet = asked["settings"]["armMainnet"]
    return json.dumps(_page.answer(asked["method"], asked["args"]))
