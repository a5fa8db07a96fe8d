"""The site in headless Chromium, served by a house on loopback: `python -m tools.benchmark.web`."""

import gzip
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

from kforge_script.chain import Simnet
from kforge_script.web.site import built_site
from tests.web.browser import chromium
from tests.web.house import LiveHouse
from tests.web.table import Table

BETS = 200

READY = """
const [done] = arguments, ready = () => document.getElementById("loading").hidden;
const painted = () => performance.getEntriesByName("first-contentful-paint")[0].startTime;
(function look() { ready() ? done([painted(), performance.now()]) : setTimeout(look, 10); })();
"""

# From the click to the moment that the page holds the result, at the pace of autoplay.
BETTING = """
const [count, done] = arguments, times = [], byId = (id) => document.getElementById(id);
let began;
const bet = () => { began = performance.now(); byId("go").click(); };
new MutationObserver(() => {
  times.push(performance.now() - began) < count ? setTimeout(bet, 120) : done(times);
}).observe(byId("bets"), { childList: true });
byId("stake").value = "0.01";
bet();
"""


def _bets(table: Table) -> str:
    times = table.browser.execute_async_script(BETTING, BETS)
    return f"{median(times):.0f} ms at the median, {quantiles(times, n=20)[-1]:.0f} ms at 95%"


def main() -> None:
    files = [each for each in built_site().rglob("*") if each.is_file() and each.suffix != ".gz"]
    size = sum(len(gzip.compress(each.read_bytes(), 6)) for each in files)
    print(f"| The whole site, gzipped | {size / 1e6:.1f} MB |")
    with (
        TemporaryDirectory() as folder,
        Simnet() as simnet,
        LiveHouse(simnet, Path(folder)) as house,
        chromium(Path(folder) / "profile") as browser,
    ):
        table, house.blocks_a_turn = Table(browser), 1
        browser.set_script_timeout(300)
        for page in ("", "playground.html"):
            browser.execute_cdp_cmd("Network.clearBrowserCache", {})
            browser.get(f"{house.url}/{page}")
            painted, ready = browser.execute_async_script(READY)
            name = "playground" if page else "table"
            print(f"| The {name}, uncached | paints in {painted:.0f} ms, ready in {ready:.0f} ms |")
        table.open(house.url, "playing")
        print(f"| A practice bet | {_bets(table)} |")
        browser.get("about:blank")
        table.sit_down(f"{house.url}/", house)
        table.press("\n")
        table.play_with(house, 50)
        print(f"| A real bet | {_bets(table)} |")


if __name__ == "__main__":
    main()
