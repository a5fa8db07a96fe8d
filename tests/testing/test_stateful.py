import pytest
from hypothesis import Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from kforge_script import Template
from tests.templates.test_token import QUICK, TOKEN, Supply


def test_the_machine_finds_a_token_that_can_be_inflated():
    text = TOKEN.source.texts["token.sil"].replace("after[1].amount ==", "after[1].amount >=")
    leaky = type("Leaky", (Supply,), {"template": Template.parse(text, "leaky")})
    with pytest.raises(AssertionError, match="the supply has changed"):
        run_state_machine_as_test(leaky, settings=settings(QUICK, phases=[Phase.generate]))
