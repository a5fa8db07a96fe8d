"""The shipped templates are clean, and the audit notices when they lose a requirement."""

import subprocess
import sys

import pytest

from kforge_script.audit import audit, parties_of
from kforge_script.covenant import Template
from kforge_script.frontends import shipped_names
from kforge_script.tx import kas
from tests.audit.shipped import covenants, dice, others
from tests.audit.words import ALICE, expanded


def test_the_list_has_every_shipped_template():
    assert {each.contract.name for each in covenants()} == set(shipped_names())


@pytest.mark.slow
def test_every_shipped_template_is_clean():
    for each in covenants():
        result = audit(each)
        assert result.clean, (each, result.findings, result.gaps)


def test_each_party_is_told_what_it_can_take_and_when():
    vault = others()["vault"][0].contract
    result = audit(vault, parties=parties_of(vault))
    assert result.clean
    assert [path.branch for path in result.later_paths] == ["withdraw"]
    hot, cold = result.takes
    assert (hot.party, hot.branches) == ("hot", ("unvault", "withdraw"))
    assert (hot.waits, cold.waits) == (("after waiting 600 DAA scores",), ())
    assert kas("999.9") < min(hot.gain, cold.gain) < kas(1000)


@pytest.mark.slow
def test_a_room_shows_what_it_means_to_pay_a_stranger():
    room = dice()[0].contract
    result = audit(room, parties=parties_of(room))
    assert result.clean
    assert result.intended[0].startswith("DICE_JOIN admits a stranger")
    assert result.takes[0].party == "a stranger"


@pytest.mark.slow
def test_a_token_with_long_loops_is_decided():
    text = Template.load("token").source.texts["token.sil"].replace("= 2", "= 40")
    assert audit(Template.parse(text).compile(amount=5, owner=ALICE)).clean
    unsigned = text.replace('split");\n        authorize(ownerSig);', 'split");')
    assert not audit(Template.parse(unsigned).compile(amount=5, owner=ALICE)).clean


def test_a_script_that_only_its_owner_can_spend_needs_no_solver():
    code = "from kforge_script.audit import audit; import sys\n"
    code += f"assert audit('{expanded('ALICE OpCheckSig')}').clean and 'z3' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
