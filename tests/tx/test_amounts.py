import pytest

from kforge_script.errors import InputError
from kforge_script.tx import format_kas, kas


@pytest.mark.parametrize(
    ("amount", "sompi"),
    [(5, 500_000_000), ("0.29", 29_000_000), (" .00000001 ", 1), ("1.0000000000", 10**8), ("0", 0)],
)
def test_kas_is_exact(amount, sompi):
    assert kas(amount) == sompi


@pytest.mark.parametrize(
    "amount", [0.1, True, -1, "", ".", "1,5", "1e3", "0.000000001", 3 * 10**10]
)
def test_a_doubtful_amount_is_refused(amount):
    with pytest.raises(InputError):
        kas(amount)


@pytest.mark.parametrize(
    ("sompi", "text"), [(0, "0 KAS"), (-1, "-0.00000001 KAS"), (10**11, "1,000 KAS")]
)
def test_format_kas(sompi, text):
    assert format_kas(sompi) == text
