"""The dice table, as a player works it."""

from urllib.parse import urlencode

from kforge_script import Address, Node, PrivateKey, kas
from tests.web.browser import Page


class Table(Page):
    def __init__(self, browser):
        super().__init__(browser)
        self.payee = PrivateKey.generate().address

    def reaches(self, stage):
        self.until(lambda: self.run("return document.body.dataset.stage") == stage)

    def open(self, url, stage):
        self.browser.get(url)
        self.reaches(stage)

    @property
    def bets(self):
        return int(self.texts("#bets")[0])

    def exactly(self, selector):
        return self.find(selector).get_attribute("title")

    def autoplay(self, count, stop_loss="1000"):
        self.find("#auto").click()
        self.type("#count", str(count))
        self.type("#stop-loss", stop_loss)
        before = self.bets
        self.find("#go").click()
        self.until(lambda: self.bets > before or not self.find("#game").is_displayed())
        self.shows("#go", "Start autoplay")
        self.run("document.getElementById('manual').click()")  # even if the table has gone

    def sit_down(self, url, house):
        self.open(
            f"{url}#{urlencode({'house': house.url, 'node': house.simnet.json_url})}", "playing"
        )
        self.until(lambda: self.find("[name=payee]").is_displayed())
        self.type("[name=payee]", str(self.payee))

    def deposit(self, house, amount):
        self.reaches("deposit")
        house.pay(Address.parse(self.find("#address").text), kas(amount))
        self.reaches("offer")

    def terms(self):
        return dict(zip(self.texts("#terms dt"), self.texts("#terms dd"), strict=True))

    def play_with(self, house, amount):
        self.deposit(house, amount)
        self.find("#accept").click()
        self.reaches("playing")

    def held_by_payee(self, house):
        with Node(house.simnet.url) as node:
            return sum(coin.amount for coin in node.coins(self.payee))
