import json
import subprocess
from decimal import Decimal
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace
from urllib.request import urlopen

import pytest
from selenium.webdriver import Keys
from websockets.sync.server import serve

from kforge_script import PrivateKey, kas
from kforge_script.chain import Simnet
from kforge_script.dice.channel import ChannelError, SignedBet
from kforge_script.dice.channel.terms import RESERVE
from kforge_script.formats import Fields
from kforge_script.web.browser.games import Practice, _chance_of, _roll_shown
from tests.chain.links import Link
from tests.conftest import installed
from tests.web.browser import MARKUP
from tests.web.house import BUSY, LiveHouse
from tests.web.table import Table


def sompi(text):
    return int(Decimal(text.replace(",", "").replace("−", "-").removesuffix(" KAS")) * 10**8)


def test_the_roll_shown_is_under_the_chance_shown_just_if_it_wins():
    for hundredths in range(1, 9_900):
        threshold = hundredths * 65_536 // 10_000
        assert Decimal(chance := _chance_of(threshold)) * 100 == hundredths
        assert Decimal(_roll_shown(threshold - 1)) < Decimal(chance)
        assert Decimal(_roll_shown(threshold)) >= Decimal(chance)


def test_a_quote_gives_the_odds_or_says_what_is_wrong():
    game = Practice()
    assert game.quote("3", "49.5")["quote"] == {"multiplier": "2.0000", "gain": "+3.00"}
    assert game.quote("1", "", "10")["quote"]["chance"] == "9.90"
    assert game.quote("1", "", "10x") == game.quote("1", "", "10")
    assert game.quote("0.37", "33")["quote"]["gain"] == "+0.74"
    assert game.quote("0.0012", "49.5")["quote"]["gain"] == "+0.0012"
    wanting = {"multiplier": "2.0000", "refusal": "give a stake", "field": "stake"}
    assert game.quote("", "49.5")["quote"] == wanting
    for *asked, words in (
        ("2000", "50", "over the balance"),
        ("1", "99.5", "chance must be"),
        ("1", "50", "nan", "multiplier must be"),
        ("0", "50", "gain nothing"),
    ):
        assert words in game.quote(*asked)["quote"]["refusal"]


@pytest.fixture
def table(browser, site_url):
    table = Table(browser)
    table.emulate(1360)
    yield table
    origin = browser.execute_script("return location.origin")
    crashes = table.texts("#crash pre")
    browser.get("about:blank")
    wiped = {"origin": origin, "storageTypes": "indexeddb"}
    browser.execute_cdp_cmd("Storage.clearDataForOrigin", wiped)
    assert not any(crashes)
    # The browser logs each socket that it cannot open, and each question that it skips.
    expected = ("WebSocket connection", "beforeunload")
    logged = [each["message"] for each in browser.get_log("browser")]
    assert [each for each in logged if not any(words in each for words in expected)] == []


@pytest.fixture(scope="module")
def simnet():
    installed("kaspad")
    with Simnet() as node:
        yield node


@pytest.fixture
def house(simnet, tmp_path):
    with LiveHouse(simnet, tmp_path) as house:
        yield house


def verified(kforge, table, folder):
    receipt = table.downloaded_by("#receipt", folder / "receipt")
    finished = kforge("dice", "verify", receipt)
    assert finished.status == 0, finished
    return json.loads(receipt.read_text())


@pytest.mark.slow
def test_practice_by_keyboard(table, site_url, kforge, tmp_path):
    table.open(site_url, "playing")
    table.tab_to("#slider")
    table.press(*[Keys.LEFT] * 49)
    table.until(lambda: table.find("#multiplier").get_attribute("value") == "3.9599")
    table.tab_to("#go")
    table.press(Keys.ENTER)
    table.until(lambda: table.bets == 1)
    table.type("#multiplier", "two" + Keys.ENTER)  # This must not bet at the chance before.
    table.shows("#refusal", "multiplier must be")
    table.type("#chance", "25")
    table.autoplay(11)
    table.assert_accessible("practice")

    table.tab_to("#history button")
    table.press(Keys.ENTER)
    table.shows("#bet-title", "Bet 12")
    table.assert_accessible("bet")
    commitment, _, house_seed, _, digest = table.texts("#proof .address code")
    table.press(Keys.ESCAPE)

    table.type("#chance", "0.1")
    table.autoplay(100, stop_loss="3.5")
    if sompi(table.exactly("#profit")) < kas(100):  # unless one in a thousand has come up
        assert (table.bets, "stop-loss" in table.find("#stopped").text) == (15, True)

    table.find("#cash-out").click()
    table.reaches("finished")
    bet = verified(kforge, table, tmp_path)["bets"][11]
    assert (bet["houseSeed"], bet["bet"]["data"][32:96]) == (house_seed, commitment)
    assert bet["roll"] == int.from_bytes(bytes.fromhex(digest[:4]), "little")
    table.find("#again").click()
    table.shows("#balance", "1,000.00")


@pytest.mark.slow
def test_a_real_channel_through_a_reload_and_a_second_tab(table, house, kforge, tmp_path):
    browser, seen, answering = table.browser, {}, [True]

    def tamper(request, reply):
        if request["type"] != "bet":
            return reply
        bet = SignedBet.read(Fields(request["bet"]))
        seen.setdefault(bet.round, set()).add(bet.data)
        return reply if answering[0] else BUSY

    house.keeper.tamper = tamper
    table.sit_down(f"{house.url}/", house)
    table.assert_accessible("connect")
    table.press(Keys.ENTER)
    table.reaches("deposit")
    assert table.terms()["House edge"] == "1%"
    table.assert_accessible("deposit")

    table.deposit(house, "0.5")
    assert not table.find("#accept").is_displayed()
    table.find("#take-back").click()
    returned = table.until(lambda: table.held_by_payee(house))
    assert kas("0.49") < returned < kas("0.5")

    table.deposit(house, 100)
    table.type("#amount", "6o" + Keys.ENTER)
    table.until(lambda: not table.find("#accept").is_displayed())
    table.type("#amount", "60" + Keys.ENTER)
    table.shows("#terms dd", "60 KAS")
    table.assert_accessible("offer")
    fees = sum(sompi(text) for name, text in table.terms().items() if "Network fee" in name)
    table.find("#accept").click()
    table.reaches("playing")
    table.autoplay(20)
    table.assert_accessible("playing")
    assert table.find("#return-by").is_displayed()

    house.blocks_a_turn, answering[0] = 0, False
    table.find("#go").click()
    table.reaches("waiting")
    browser.refresh()
    table.reaches("waiting")
    table.assert_accessible("waiting")
    house.blocks_a_turn, answering[0] = 1, True
    table.reaches("playing")
    assert table.bets == 21

    first = browser.current_window_handle
    browser.switch_to.new_window("tab")
    table.open(house.url, "elsewhere")
    table.assert_accessible("elsewhere")
    table.find("#take-over").click()
    table.reaches("playing")
    table.autoplay(9)
    second = browser.current_window_handle
    browser.switch_to.window(first)
    table.reaches("elsewhere")
    browser.switch_to.window(second)
    browser.close()
    browser.switch_to.window(first)
    table.reaches("playing")
    table.autoplay(20)

    house.blocks_a_turn, profit = 5, sompi(table.exactly("#profit"))
    table.find("#cash-out").click()
    table.reaches("finished")
    table.assert_accessible("finished")
    assert {round: len(bets) for round, bets in seen.items()} == dict.fromkeys(range(1, 51), 1)
    bets = verified(kforge, table, tmp_path)["bets"]
    assert profit == sum(each["won"] * each["payout"] - each["stake"] for each in bets)
    assert table.held_by_payee(house) == returned + kas(100) + profit - fees


@pytest.mark.slow
def test_a_house_that_stalls_on_a_lost_bet_forfeits(table, site_url, house, kforge, tmp_path):
    def stall(request, reply):
        if request["type"] == "bet":
            account = house.keeper.house.accounts[bytes.fromhex(request["channel"])]
            house.settling &= not house.keeper.house.last_result(account).won
        return reply if house.settling else BUSY

    table.sit_down(site_url, house)
    house.keeper.tamper = lambda *_: ChannelError("refused", MARKUP).to_message()
    table.press(Keys.ENTER)
    table.shows("#connect-dialog .error", MARKUP)
    assert table.texts("dialog img") == []
    house.keeper.tamper = stall
    table.press(Keys.ENTER)
    table.play_with(house, 50)
    house.blocks_a_turn = 10
    table.autoplay(40)
    table.shows("#log", "The player claims")
    table.assert_accessible("claiming")
    table.reaches("finished")
    terms = verified(kforge, table, tmp_path)["channel"]["terms"]
    pot = terms["deposit"] + terms["backing"] + 2 * RESERVE
    assert pot - kas("0.05") < table.held_by_payee(house) == sompi(table.find("#paid").text) < pot


@pytest.fixture
def command_house(house, tmp_path):
    """`kforge dice house`, on the chain that `house` mines."""
    (key := PrivateKey.generate()).save(tmp_path / "house.key")
    house.pay(key, kas(1000))
    command = ["kforge", "dice", "house", "--key", tmp_path / "house.key", "--json", "--web"]
    command += ["--dir", tmp_path / "books", "--node", house.simnet.url, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield next(each["url"] for each in map(json.loads, process.stdout) if "url" in each)
        finally:
            process.terminate()


@pytest.mark.slow
def test_the_house_serves_the_table_and_dice_claim_takes_its_recovery_file(
    table, house, command_house, kforge, tmp_path
):
    table.open(command_house, "playing")
    table.find("#for-real").click()
    assert table.find("[name=house]").get_attribute("value") == f"{command_house}/"
    table.type("[name=node]", house.simnet.json_url)
    table.type("[name=payee]", str(table.payee))
    table.press(Keys.ENTER)
    table.play_with(house, 10)
    table.autoplay(3)
    file, balance = (
        table.downloaded_by("#recovery", tmp_path / "saved"),
        table.exactly("#balance"),
    )
    finished = kforge("dice", "claim", file, "--node", house.simnet.url, "--wait")
    assert finished.status == 0, finished
    assert RESERVE - kas("0.05") < table.held_by_payee(house) - sompi(balance) < RESERVE
    table.reaches("finished")
    with urlopen(command_house) as lobby:
        assert "rooms" in json.load(lobby)


def serving(server):
    Thread(target=server.serve_forever, daemon=True).start()
    return server.socket.getsockname()[1]


def as_mainnet(connection):
    about = {"networkId": "mainnet", "hasUtxoIndex": True, "isSynced": True}
    for text in connection:
        connection.send(json.dumps({"id": json.loads(text)["id"], "params": about}))


@pytest.fixture
def static_url(kforge, tmp_path):
    """The written site, in a folder of a host that knows nothing of it."""
    assert kforge("web", "--out", tmp_path / "host" / "dice").status == 0
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path / "host")
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        yield f"http://127.0.0.1:{serving(server)}/dice/"
        server.shutdown()


@pytest.mark.slow
def test_slips_a_lost_node_and_idleness_on_a_static_host(table, static_url, house):
    table.sit_down(static_url, house)
    good = {"node": house.simnet.json_url, "house": house.url, "payee": str(table.payee)}
    with serve(as_mainnet, "127.0.0.1", 0) as mock:
        mainnet = f"ws://127.0.0.1:{serving(mock)}"
        for field, text, words in (
            ("node", mainnet, "--arm-mainnet"),
            ("node", house.simnet.url, "JSON port"),
            ("house", static_url, "cannot be reached"),
            ("payee", str(PrivateKey.generate("testnet-10").address), "simnet"),
        ):
            table.type(f"[name={field}]", text + Keys.ENTER)
            table.shows("#connect-dialog .error", words)
            table.type(f"[name={field}]", good[field])
    with Link(SimpleNamespace(url=house.simnet.json_url)) as link:
        table.type("[name=node]", link.url + Keys.ENTER)
        table.play_with(house, 10)
    table.shows("[data-text=trouble]", link.url)
    table.assert_accessible("trouble")
    table.find("#go").click()
    table.shows("#refusal", "no bet is made")
    table.find(".notice [data-opens]").click()
    table.type("#node-dialog input", house.simnet.json_url + Keys.ENTER)
    table.until(lambda: not table.find("#node-dialog").is_displayed())
    table.reaches("playing")

    house.blocks_a_turn = 300
    table.shows("#log", "No bet has come")
    house.blocks_a_turn = 5
    table.reaches("finished")
    table.browser.refresh()
    table.reaches("finished")
    assert kas("9.98") < table.held_by_payee(house) == sompi(table.find("#paid").text)
    table.find("#done").click()
    table.shows("#balance", "1,000.00")


@pytest.mark.slow
def test_a_tab_that_is_not_closed_after_all_stops_betting_and_offers_to_cash_out(table, house):
    table.sit_down(f"{house.url}/", house)
    table.press(Keys.ENTER)
    table.play_with(house, 50)
    table.type("#stake", "0.01")
    table.find("#auto").click()
    table.find("#go").click()
    table.until(lambda: table.bets)
    assert not table.run("return dispatchEvent(new Event('beforeunload', { cancelable: true }))")
    table.until(table.find("#leaving-dialog").is_displayed)
    assert table.texts("#go") == ["Start autoplay"]
    table.assert_accessible("leaving")
    table.find("#leaving-dialog .primary").click()
    table.reaches("finished")
    assert table.held_by_payee(house) == sompi(table.find("#paid").text) > kas(49)


@pytest.mark.slow
def test_full_storage_and_then_a_node_without_the_channel(table, house, kforge, tmp_path):
    def limit_storage(**size):
        table.browser.execute_cdp_cmd(
            "Storage.overrideQuotaForOrigin", {"origin": house.url} | size
        )

    def bet_fails():
        table.run("document.getElementById('go').click()")
        return table.find("#unsaved").is_displayed()

    rounds = set()

    def listen(request, reply):
        if request["type"] == "bet":
            rounds.add(SignedBet.read(Fields(request["bet"])).round)
        return reply

    house.keeper.tamper, house.blocks_a_turn = listen, 2
    table.sit_down(f"{house.url}/", house)
    table.press(Keys.ENTER)
    table.play_with(house, 50)
    house.blocks_a_turn = 0
    table.type("#stake", "0.01")
    limit_storage(quotaSize=1)
    table.until(bet_fails)
    file = table.downloaded_by("#unsaved button", tmp_path / "full")
    saved = [json.loads(line)["type"] for line in file.read_text().splitlines()]
    assert saved.count("bet") == len(rounds)
    limit_storage()
    table.until(lambda: not bet_fails())
    table.reaches("playing")

    with Simnet() as other:
        table.find("#record [data-opens]").click()
        table.type("#node-dialog input", other.json_url + Keys.ENTER)
        table.until(table.find("#give-up").is_displayed)
        balance = sompi(table.exactly("#balance"))
        file = table.downloaded_by("#give-up", tmp_path / "left")
        table.shows("#balance", "1,000.00")
    house.blocks_a_turn = 5
    assert kforge("dice", "claim", file, "--node", house.simnet.url, "--wait").status == 0
    assert RESERVE - kas("0.05") < table.held_by_payee(house) - balance < RESERVE


@pytest.mark.slow
def test_storage_takes_one_line_for_a_number(table, site_url):
    table.browser.get(site_url)
    script = """import("./storage.js").then(async ({ appendLine, readLines }) => {
        const tries = await Promise.allSettled(["a", "b"].map((text) => appendLine("j", 0, text)));
        arguments[0]([...tries.map((each) => each.status), await readLines("j")]);
    });"""
    assert table.browser.execute_async_script(script) == ["fulfilled", "rejected", '["a"]']
