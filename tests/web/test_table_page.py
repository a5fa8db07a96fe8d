"""The table's Python, with the browser's own modules mocked."""

import sys
from importlib import import_module
from unittest.mock import Mock


def test_a_stored_visit_opens_no_mainnet_channel_on_a_site_that_is_not_armed(monkeypatch):
    for name in ("services", "pyodide", "pyodide.ffi"):
        monkeypatch.setitem(sys.modules, name, Mock())
    table = import_module("kforge_script.web.browser.table")
    page, game = table.TablePage(), Mock(table.RealGame, visit=Mock(network="mainnet"), entries=[])
    page.game, game.view.return_value, game.accept.return_value = game, {}, None
    assert "--arm-mainnet" in page.answer("accept", {}).get("error", "")
    game.accept.assert_not_called()
    page.arm_mainnet = True
    assert page.answer("accept", {}) == {}
    game.accept.assert_called_once()
