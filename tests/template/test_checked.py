"""Loading a shipped template skips the check of its branches, so that check is made here."""

import shutil
from pathlib import Path

import kforge_templates
import pytest

from kforge_script import Template
from kforge_script.template import TemplateError

SHIPPED = Path(kforge_templates.__file__).parent


@pytest.mark.parametrize("name", sorted(path.name for path in SHIPPED.glob("*.kasm")))
def test_a_copy_of_a_shipped_template_passes_the_checker(tmp_path, name):
    copy = shutil.copytree(SHIPPED, tmp_path / "copy") / name
    assert list(Template.load(copy).source.fields) == list(Template.load(copy.stem).source.fields)
    copy.write_text(copy.read_text() + "\n1\n")
    with pytest.raises(TemplateError, match="must end with one item"):
        Template.load(copy)


@pytest.mark.parametrize("name", kforge_templates.ENDINGS)
def test_a_shipped_template_ends_as_its_index_says(name):
    source = Template.load(name).source
    forms = list(source.all_code())[: 1 if source.generated else None]
    assert forms
    for code in forms:
        assert bytes(opcode.code for opcode, _ in code).endswith(kforge_templates.ENDINGS[name])
