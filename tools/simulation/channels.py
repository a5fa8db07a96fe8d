"""The parties to dice channels: honest ones, and two who try to break each rule."""

import resource
import shutil
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from itertools import count

from kforge_script.build import Signature, Spend, build
from kforge_script.chain import NodeError, broadcast, spendable_coins
from kforge_script.dice import formulas
from kforge_script.dice.channel import (
    Application,
    Channel,
    ChannelHistory,
    House,
    Limits,
    Result,
    SignedBet,
    Table,
    Voucher,
    builders,
    odds,
)
from kforge_script.dice.channel.bets import bet_data, voucher_data
from kforge_script.dice.channel.client import SilenceError, Waits
from kforge_script.dice.channel.journal import JOURNAL_PATTERN, read_latest
from kforge_script.dice.channel.keeper import ChannelPolicy
from kforge_script.dice.channel.messages import message, read_reply
from kforge_script.dice.channel.session import Session, Wager, finish
from kforge_script.dice.channel.store import STORE_FILE, usual_mirror
from kforge_script.dice.channel.watcher import Files, Watcher
from kforge_script.dice.events import poll_until_done
from kforge_script.errors import InputError, KforgeError, RefusedError, UndecidedError
from kforge_script.formats import Fields
from kforge_script.tx import PrivateKey, kas
from tools.simulation.rooms import DEPTH, WINDOW, Operator
from tools.simulation.world import Party

TABLE = Table(
    max_backing=kas(15),
    most=kas(5),
    grace=WINDOW,
    window=WINDOW,
    idle=400,
    patience=150,
    depth=DEPTH,
)
LIMITS, WAITS = Limits(min_grace=WINDOW), Waits(DEPTH, patience=60, idle=200)
DEPOSIT = kas(5)


def traced(truth, terms):
    """The channel as the true chain has it."""
    channel = Channel(terms)
    for block in truth._blocks:
        for tx in block.transactions:
            channel = channel.after(tx, block.daa_score)
    return channel


@contextmanager
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


class ChannelOperator(Operator):
    """`amnesiac` is set once both copies of the channels' database have been lost."""

    def __init__(self, world):
        super().__init__(world)
        self.started_with += world.truth.fund(self.key, kas(100)).amount
        self.mirror = world.folder / "mirror.db" if world.chance.random() < 0.5 else None
        self.channels = ChannelPolicy(TABLE, self.mirror)
        self.on_reply = self.channel_backup = None
        self.amnesiac = self.disk_is_full = False

    def _disk(self):
        return full_disk() if self.disk_is_full else nullcontext()

    def step(self):
        """With no database yet, a house on a full disk has nothing to start from."""
        files = (self.database, self.folder / STORE_FILE)
        if not self.disk_is_full or all(path.exists() for path in files):
            with self._disk():
                super().step()

    def ask(self, request, wait):
        """As the server does. The house may die before or after its write, and a reply be lost."""
        if not (self.running and self.house):
            raise SilenceError("the house is down")
        keeper, fate = self.house.channels, self.world.chance.random()
        if request["type"] == "fund" and (scripts := keeper.scripts_to_look_up(request)):
            future = keeper.fund(request, self.world.truth.coins(scripts))
            wait()
            if future.cancel() or not future.done():
                raise SilenceError("the house is slow")
            reply = future.result()
        else:
            reply = keeper.answer(request)
            if fate < 0.01 and not self.world.ending:
                self.kill()
                raise SilenceError("the house died before its write")
            with self._disk():
                if not keeper.commit():
                    assert self.disk_is_full or keeper.disk.ringing
                    raise SilenceError("the house cannot write")
        self.on_reply(request, reply)
        if fate > 0.97 and not self.world.ending:
            if fate > 0.99:
                self.kill()
            raise SilenceError("the reply was lost")
        return reply

    def back_up(self):
        super().back_up()
        if (self.folder / STORE_FILE).exists():
            self.channel_backup = {path: path.read_bytes() for path in self._channel_files()}

    def _channel_files(self):
        return [path for path in self.folder.glob(f"{STORE_FILE}*") if path.suffix != ".db-shm"]

    def restore(self):
        super().restore()
        for path in self._channel_files():
            path.unlink()
        for path, data in (self.channel_backup or {}).items():
            path.write_bytes(data)

    def restore_with_no_mirror(self):
        self.restore()
        (self.mirror or usual_mirror("simnet", self.key.public)).unlink(missing_ok=True)
        self.amnesiac = True

    def drain(self):
        """An operator whose mirror has survived may vouch for it."""
        super().drain()
        if not self.amnesiac:
            self.kill()
            self.channels = replace(self.channels, trusted=True)


class ChannelPlayer(Party):
    """Plays at any house, and after a crash finishes from its files, unless it is `held` away."""

    def __init__(self, world, name, houses):
        super().__init__(world, name, *world.chance.choice(([kas(30)], [kas(3)] * 5)))
        self._houses, self._plays_left, self._finished = houses, world.chance.randint(1, 2), set()
        self.held = self.was_too_late = self._looked_again = False

    @property
    def files(self):
        return sorted(self.folder.glob(JOURNAL_PATTERN))

    @property
    def is_done(self):
        """A file whose input a reorg has taken for good cannot be finished, and locks nothing."""
        truth, left = self.world.truth, (p for p in self.files if p.stem not in self._finished)
        every = (ChannelHistory.begin(Fields(read_latest(path)[0])).terms for path in left)
        return self._looked_again and all(
            not traced(truth, terms).steps and not all(truth.utxo(c.outpoint) for c in terms.inputs)
            for terms in every
        )

    def _wagers(self):
        chance = self.world.chance
        for _ in range(chance.randrange(12)):
            yield from [None] * (chance.random() < 0.3)
            yield Wager(chance.choice((1_234, kas("0.5"), kas(2))), chance.choice((20, 50, 90)))

    def _play(self, house):
        def ask(request):
            self.view.burn()
            self.world.on_request(request)
            reply = house.ask(request, self.sleep)
            self.view.burn()
            return reply

        self.folder.mkdir(exist_ok=True)
        session = Session(self.view, self.key, ask, self.folder, LIMITS, WAITS, wait=self.sleep)
        return session.play(DEPOSIT, self._wagers(), persistent=True)

    def _politely(self, events):
        try:
            for event in events:
                if event.name in ("finished", "abandoned"):
                    # A deep reorg can void a funding, and the bets with it.
                    excused = self.was_too_late or event.data["ending"] == "NEVER_FUNDED"
                    assert event.data["valid"] is not False or excused, event.message
                    self.world.tally[f"ending {event.data['ending']}"] += 1
                    self._finished.add(f"channel-{event.data['channelId'][:16]}")
                yield event
        except (RefusedError, UndecidedError, NodeError) as error:
            self.world.say(f"{self.name:8} gives up: {error}")
        except InputError as error:
            if not isinstance(error.__context__, SilenceError):
                raise

    def forget_endings(self):
        self._finished.clear()

    def step(self):
        chance = self.world.chance
        if self.world.ending and not self._looked_again and not self.running:
            self._looked_again = True  # What a node on a fork of its own showed may be false.
            self.forget_endings()
        if self.running:
            super().step()
        elif self.held:
            return
        elif left := [path for path in self.files if path.stem not in self._finished]:
            # Without staying, so that one channel's long wait does not keep it from another's.
            self.start(self._each(left))
        elif self._plays_left and not self.world.ending and chance.random() < 0.4:
            self._plays_left -= 1
            self.start(self._politely(self._play(chance.choice(self._houses))))

    def _each(self, paths):
        for path in paths:
            yield from self._politely(finish(self.view, path, WAITS, self.key, wait=self.sleep))


class Guard(Party):
    """`kforge dice watch` on copies of a player's files, with no key."""

    def __init__(self, world, player):
        super().__init__(world, "watcher")
        self._player = player

    def forget_endings(self):
        pass

    def _watch(self):
        watcher = Watcher(self.view)
        files = Files(watcher, [self.folder])

        def tick():
            yield from files.scan()
            yield from watcher.tick()

        yield from poll_until_done(tick, lambda: False, self.sleep)

    def step(self):
        self.folder.mkdir(exist_ok=True)
        for path in self._player.files:
            copy = self.folder / path.name
            if not copy.exists() or copy.stat().st_size != path.stat().st_size:
                shutil.copy(path, copy)
        super().step() if self.running else self.start(self._watch())


class Schemer(Party):
    """Sees the true chain. Whatever the node refuses it simply does not get."""

    def __init__(self, world, name):
        super().__init__(world, name, *[kas(40)] * 4)
        self._traced = {}

    def _now(self, terms):
        known = self._traced.get(terms.id)
        if not known or (known.coin and self.world.truth.utxo(known.outpoint) != known.coin):
            known = self._traced[terms.id] = traced(self.world.truth, terms)
        return known

    def forget_endings(self):
        self._traced.clear()

    def _try(self, make, *arguments):
        with suppress(KforgeError):
            broadcast(self.world.truth, make(*arguments))

    def _did(self, trick):
        self.world.say(f"{self.name:8} tries: {trick}")
        self.world.tally[f"trick {trick}"] += 1


class Holding:
    """What a dishonest player holds of one channel. `seeds` are all that it has seen."""

    def __init__(self, player, key, fund):
        self.terms, self.key, self.fund = player.terms, key, fund
        self.vouchers, self.seeds = {1: player.history.voucher}, {}

    @property
    def newest(self):
        return self.vouchers[max(self.vouchers)]

    def best_bet(self, voucher, salt=0):
        """A sure win if the round's seed is known."""
        terms, stake = self.terms, min(voucher.balance, kas(1))
        payout, threshold = odds(terms.returns, stake, 25) if stake > 100 else (0, 0)
        if payout - stake > min(terms.most, terms.pot - voucher.balance):
            payout = threshold = 0
        for number in count(salt):
            data = bet_data(voucher.data, stake, payout, threshold, number.to_bytes(32))
            seed = self.seeds.get(voucher.round)
            if not (seed and threshold) or formulas.roll(terms.id, seed, data[72:]) < threshold:
                return SignedBet.sign(terms.id, data, self.key)
        raise AssertionError

    def request(self, kind, **fields):
        return message(kind, channel=self.terms.id.hex(), **fields)


class Swindler(Schemer):
    """A player who keeps every voucher and seed, and forfeits or punishes the moment it can."""

    def __init__(self, world, house):
        super().__init__(world, "swindler")
        self._house, self.holdings, self._tricks = house, [], []

    def plan(self):
        tricks = [name for name in dir(self) if name.startswith("trick_")]
        self._tricks += self.world.chance.sample(tricks, 2)

    def step(self):
        if self.running:
            super().step()
        elif self._tricks and not self.world.ending:
            self.start(self._scheme())
        for held in self.holdings:
            self._pounce(held, self._now(held.terms))

    def _scheme(self):
        while self._tricks and not self.world.ending:
            with suppress(KforgeError):
                opening = self._tricks[0] in self._WHILE_OPENING
                held = self._apply() if opening else self._open_channel()
                trick = self._tricks.pop(0)
                self._did(trick.removeprefix("trick_").replace("_", " "))
                getattr(self, trick)(held)
            self.sleep()
        yield from ()

    def _pounce(self, held, channel):
        truth = self.world.truth
        for tx in truth.pending_spends(channel.coin.script) if channel.phase == "claimed" else ():
            if len(witness := tx.witness(0)) == 5:
                held.seeds[SignedBet(witness[3], b"").round] = witness[1]
        if channel.phase == "claimed" and truth.daa_score() > channel.deadline:
            self._try(builders.build_forfeit, channel, held.key)
        elif channel.phase == "noticed" and max(held.vouchers) > -channel.floor:
            self._try(builders.build_punish, channel, held.newest)
        if channel.phase in ("open", "noticed") and self.world.ending and self._house.amnesiac:
            self._claim(held, held.newest)

    def _ask(self, request):
        return self._house.ask(request, self.sleep)

    def _apply(self, coins=None):
        coins = coins or spendable_coins(self.world.truth, self.key)[:1]
        asking, entries = Application("simnet", self.key, coins, DEPOSIT), []
        offer = self._ask(asking.request())
        player, fund = asking.accept(offer, LIMITS, bytes(32), entries.append)
        self.holdings.append(Holding(player, PrivateKey(bytes.fromhex(entries[0]["key"])), fund))
        return self.holdings[-1]

    def _open_channel(self):
        if holdings := [each for each in self.holdings if self._now(each.terms).phase == "open"]:
            return holdings[-1]
        held = self._apply()
        read_reply(self._ask(held.fund), "funded")
        for _ in range(12):
            self.sleep()
            with suppress(SilenceError):  # At first, this is before the funding is deep.
                self._bet(held, held.best_bet(held.newest))
            if held.seeds:
                self._bet_thrice(held)
                return held
        raise RefusedError("the channel has not opened")

    def _bet(self, held, bet):
        reply = self._ask(held.request("bet", bet=bet.to_dict()))
        if reply["type"] == "result":
            voucher = Voucher.read(Fields(reply["voucher"]))
            held.seeds[bet.round] = bytes.fromhex(reply["houseSeed"])
            held.vouchers[voucher.round] = voucher

    def _claim(self, held, voucher, salt=0, rate=None):
        bet = held.best_bet(voucher, salt)
        self._try(builders.build_claim, self._now(held.terms), voucher, bet, held.key, rate)
        return bet

    def _close(self, held, voucher):
        draft = builders.draft_close(self._now(held.terms), voucher.balance, 500_000)
        own = Signature(held.key).make(draft, 0)
        fields = {"voucher": voucher.to_dict(), "fee": 500_000, "signature": own.hex()}
        reply = self._ask(held.request("close", **fields))
        return draft.with_witness(0, 0, Fields(reply).hex("signature")).with_witness(0, 1, own)

    _WHILE_OPENING = ("trick_a_house_utxo", "trick_a_funding_that_comes_back")

    def trick_a_house_utxo(self, _):
        theirs = self.world.chance.choice(self.world.truth.coins(self._house.key) or [None])
        if theirs:
            self._ask(self._apply([replace(theirs, script=self.key.address.script)]).fund)

    def trick_a_funding_that_comes_back(self, held):
        """Evict the funding, wait for the house to lose heart, and then send it again."""
        truth = self.world.truth
        self._ask(held.fund)
        if not (funding := truth.pending(held.terms.funding().id)):
            return
        spare = spendable_coins(truth, self.key)[:1]
        spends = [Spend.of_key(coin, self.key) for coin in (*held.terms.inputs, *spare)]
        broadcast(truth, build(spends, change=self.key.address, fee_rate=900))
        if self.world.chance.random() < 0.7:
            broadcast(truth, build(spends[-1:], change=self.key.address, fee_rate=2_000))
        for _ in range(self.world.chance.randrange(6)):
            self.sleep()
        truth.offer(funding)

    def _bet_thrice(self, held):
        for _ in range(3):
            self._bet(held, held.best_bet(held.newest))

    def trick_two_bets_for_a_round(self, held):
        voucher = held.newest
        self._bet(held, held.best_bet(voucher))
        self._bet(held, held.best_bet(voucher, salt=1_000))
        self._claim(held, voucher, salt=1_000)

    def trick_replaying_old_rounds(self, held):
        for voucher in list(held.vouchers.values()):
            self._bet(held, held.best_bet(voucher, salt=2_000))

    def trick_a_bet_beyond_the_limits(self, held):
        data = bet_data(held.newest.data, 1, held.terms.pot, 65_536)
        self._bet(held, SignedBet.sign(held.terms.id, data, held.key))

    def trick_a_stale_claim(self, held):
        self._claim(held, max(held.vouchers.values(), key=lambda voucher: voucher.balance))

    def trick_claiming_again_with_the_seed(self, held):
        """Two claims with different bets have one id, so any reorg could swap them."""
        for _ in range(8):
            bet = self._claim(held, held.newest)
            self.sleep()
            self._bet(held, bet)

    def trick_a_stale_close(self, held):
        best = max(held.vouchers.values(), key=lambda voucher: voucher.balance)
        self._try(self._close, held, best)

    def trick_betting_after_a_close(self, held):
        close, balance = self._close(held, held.newest), held.newest.balance
        self._bet_thrice(held)
        if held.newest.balance <= balance:
            self.world.truth.offer(close)

    def trick_betting_into_a_notice(self, held):
        """A voucher given after a notice would punish it."""
        began = self.world.scores
        while self.world.scores - began <= TABLE.idle and not self.world.ending:
            self.sleep()
        self._bet_thrice(held)


class Crook(Schemer):
    """A house that keeps to one `vice`, and always settles with the bet that pays it best."""

    VICES = (
        *("stalling on a lost bet", "a false seed", "a short voucher", "a stale notice"),
        *("keeping the funding", "keeping the close", "a notice over a lost bet"),
    )

    def __init__(self, world):
        super().__init__(world, "crook")
        self.vice = world.chance.choice(self.VICES)
        self._house = House("simnet", self.key, TABLE, lambda account: None)
        self._results, self._closes, self._cheated = {}, {}, set()

    def ask(self, request, wait):
        house, truth = self._house, self.world.truth
        house.anchors, house.now = spendable_coins(truth, self.key), truth.daa_score()
        reply = house.answer(request, truth.coins(house.scripts_to_look_up(request)))
        if not (account := house.accounts.get(bytes.fromhex(request.get("channel", "")))):
            return reply
        name, last = account.terms.id, house.last_result(account)
        self._results.setdefault(name, {})[last.bet.data] = last
        if "bet" in request and reply["type"] == "error":
            with suppress(RefusedError):  # Any second bet for a round is one more to choose from.
                bet = SignedBet.read(Fields(request["bet"]))
                self._results[name][bet.data] = Result.of(name, bet, last.house_seed)
        if not self._is_tempted(reply["type"], last):
            return reply
        if name not in self._cheated:
            self._cheated.add(name)
            self._did(self.vice)
        if self.vice == "a false seed":
            return reply | {"houseSeed": "00" * 32}
        if self.vice == "a short voucher":
            commit = bytes.fromhex(reply["voucher"]["data"])[16:]
            data = voucher_data(last.bet.round + 1, last.bet.balance - last.bet.stake, commit)
            return reply | {"voucher": Voucher.sign(name, data, self.key).to_dict()}
        if self.vice == "a stale notice":
            return reply
        raise SilenceError("the house says nothing")

    def _is_tempted(self, kind, last):
        wanted = {"keeping the funding": "funded", "keeping the close": "closed"}.get(self.vice)
        return kind == wanted if wanted else kind == "result" and last.won

    def step(self):
        house, truth, chance = self._house, self.world.truth, self.world.chance
        house.now = truth.daa_score()
        for name, account in house.accounts.items():
            house.observe(account, channel := self._now(account.terms))
            results = sorted(self._results.get(name, {}).values(), key=lambda each: each.balance)
            cheated = name in self._cheated
            if channel.phase == "unfunded" and (not cheated or chance.random() < 0.15):
                truth.offer(builders.signed_funding(account.terms, account.signatures))
            elif channel.phase == "open" and cheated and "notice" in self.vice:
                self._try(builders.build_notice, channel, results[0], self.key, 200)
            elif channel.phase == "open" and house.now - account.active_at > TABLE.idle:
                self._try(builders.build_notice, channel, results[0], self.key)
            elif channel.phase in ("claimed", "noticed"):
                self._settle(channel, results, stalling=cheated and "stalling" in self.vice)

    def _settle(self, channel, results, stalling):
        if channel.phase == "claimed":
            bet = channel.steps[-1].bet
            seed = self._house._seed(channel.terms, bet.round)
            results = sorted(
                [*results, Result.of(channel.terms.id, bet, seed)], key=lambda r: r.balance
            )
        elif self._house.now <= channel.deadline:
            return
        oldest = channel.floor if channel.floor > 0 else -channel.floor - 1
        allowed = [each for each in results if each.bet.round >= oldest]
        if allowed and not stalling:
            self._try(builders.build_settle, channel, allowed[0], self.key, 300)
