import pytest
from hypothesis import given
from hypothesis import strategies as st
from kaspa import ScriptBuilder

from kforge_script.script import ScriptError, decode_number, encode_number, is_true, push_number
from kforge_script.script.numbers import encode_fixed

numbers = st.integers(-(2**63) + 1, 2**63 - 1)


@given(numbers)
def test_a_number_is_pushed_as_the_sdk_pushes_it(value):
    assert push_number(value).hex() == ScriptBuilder().add_i64(value).to_string()


@given(numbers)
def test_a_number_reads_back_from_its_shortest_and_its_widest_form(value):
    for item in (encode_number(value), encode_fixed(value, 8)):
        assert (decode_number(item), is_true(item)) == (value, value != 0)


@pytest.mark.parametrize(("item", "truth"), [("80", False), ("0080", False), ("8000", True)])
def test_negative_zero_is_false(item, truth):
    assert is_true(bytes.fromhex(item)) is truth


@pytest.mark.parametrize(("value", "name"), [(2**63, "NumberTooBig"), (-(2**63), "Serialization")])
def test_a_number_past_the_edge_has_the_node_s_error(value, name):
    with pytest.raises(ScriptError) as caught:
        encode_number(value)
    assert caught.value.name == name
