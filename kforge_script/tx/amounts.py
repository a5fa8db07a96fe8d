"""Money is integer sompi. KAS appears only where people type or read it."""

import re

from kforge_script.errors import InputError

SOMPI_PER_KAS = 100_000_000
MAX_SOMPI = 29_000_000_000 * SOMPI_PER_KAS

_AMBIGUOUS = r"[0-9]{1,20},[0-9]{1,20}|[1-9][0-9]{0,2}\.[0-9]{3}"
_DECIMAL = r"(?=\.?[0-9])([0-9]{0,20})(?:\.([0-9]*))?"


def kas(amount: int | str) -> int:
    """The sompi in a whole number of KAS, or in a decimal written as text: `kas("0.2")`."""
    if isinstance(amount, float):
        raise InputError(f'a float cannot hold money exactly; write kas("{amount}")')
    found = re.fullmatch(_DECIMAL, str(amount).strip())
    if not found:
        refuse_ambiguous(str(amount))
        raise InputError(f"{amount!r} is not an amount of KAS; write it like 5 or 0.25")
    fraction = (found[2] or "").rstrip("0")
    if len(fraction) > 8:
        raise InputError(f"{amount} KAS is not whole sompi; use at most 8 decimals")
    sompi = int(found[1] + fraction.ljust(8, "0"))
    if sompi > MAX_SOMPI:
        raise InputError(f"{amount} KAS is more than will ever exist")
    return sompi


def typed_kas(text: str) -> int:
    """As `kas`, for what a person typed, who may have meant `1.000` as a thousand."""
    refuse_ambiguous(text)
    return kas(text)


def refuse_ambiguous(text: str, name: str = "the amount") -> None:
    """Points and commas group digits in some countries, and start the fraction in others."""
    if found := re.fullmatch(_AMBIGUOUS, text.strip()):
        whole, fraction = re.split("[.,]", found[0])
        if len(fraction) != 3:
            raise InputError(
                f"{name} {found[0]} is ambiguous; for a fraction write {whole}.{fraction}"
            )
        point = f"{whole}.{fraction}"
        decimal = point.rstrip("0").rstrip(".") if fraction[-1] == "0" else f"{point}0"
        raise InputError(f"{name} {found[0]} is ambiguous; write {whole}{fraction} or {decimal}")


def format_kas(sompi: int) -> str:
    whole, fraction = divmod(abs(sompi), SOMPI_PER_KAS)
    digits = f"{whole:,}.{fraction:08}".rstrip("0").rstrip(".")
    return f"{'-' if sompi < 0 else ''}{digits} KAS"
