import copy
import dataclasses
import inspect
import pickle
import traceback

import pytest

from kforge_script.errors import InputError
from kforge_script.tx import Address, Input, Outpoint, PrivateKey
from kforge_script.tx.secret import Secret

SECRET = bytes(range(65, 97))
DIGITS = SECRET.hex()


def shows_secret(text):
    forms = (DIGITS[8:24], repr(SECRET)[6:18], str(int.from_bytes(SECRET))[:16])
    return any(form.lower() in text.lower() for form in forms)


@pytest.mark.parametrize(
    "holder",
    [Secret(SECRET), PrivateKey(SECRET), PrivateKey(SECRET).ecdsa],
    ids=["secret", "key", "ecdsa"],
)
def test_a_secret_is_not_printed_copied_or_pickled(holder):
    assert not shows_secret(f"{holder} {holder!r} {inspect.getmembers(holder)}")
    for duplicate in (pickle.dumps, copy.deepcopy):
        with pytest.raises(TypeError, match="cannot be copied"):
            duplicate(holder)


def test_a_dataclass_that_holds_a_key_cannot_be_dumped():
    with pytest.raises(TypeError, match="cannot be copied"):
        dataclasses.asdict(PrivateKey(SECRET).ecdsa)


MISTAKES = {
    "hex for bytes": lambda: PrivateKey(DIGITS),
    "too long": lambda: PrivateKey(SECRET + b"\n"),
    "key for a path": lambda: PrivateKey.load(DIGITS),
    "pasted key for a path": lambda: PrivateKey.load(f" 0X{DIGITS.upper()}\n"),
    "clipped key for a path": lambda: PrivateKey.load(DIGITS[:-1]),
    "key for an address": lambda: Address.parse(DIGITS),
    "key for an outpoint": lambda: Outpoint.parse(DIGITS),
    "short digest": lambda: PrivateKey(SECRET).sign(b"short"),
    "short ecdsa digest": lambda: PrivateKey(SECRET).ecdsa.sign(b"short"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_no_traceback_quotes_a_key(mistake):
    with pytest.raises(ValueError) as caught:  # noqa: PT011 - what it does not say is the point
        MISTAKES[mistake]()
    assert not shows_secret("".join(traceback.format_exception(caught.value)))


@pytest.mark.parametrize("text", [DIGITS[:-1], f"key = {DIGITS}", f"{DIGITS}\n{DIGITS}"], ids=len)
def test_a_damaged_key_file_is_not_quoted(tmp_path, text):
    (tmp_path / "key").write_text(text)
    with pytest.raises(InputError, match="64 hex digits") as caught:
        PrivateKey.load(tmp_path / "key")
    assert not shows_secret(str(caught.value))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_key_file_reads_as_editors_save_it(tmp_path, encoding):
    (tmp_path / "key").write_bytes(f"0x{DIGITS.upper()}\r\n".encode(encoding))
    assert PrivateKey.load(tmp_path / "key").public == PrivateKey(SECRET).public


def test_a_saved_key_is_private_and_never_overwritten(tmp_path):
    path = tmp_path / "key"
    PrivateKey(SECRET).save(path)
    with pytest.raises(InputError, match="never overwritten"):
        PrivateKey.generate().save(path)
    assert (path.read_text(), path.stat().st_mode & 0o777) == (DIGITS + "\n", 0o600)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("secret", [bytes(32), b"\xff" * 32], ids=["zero", "past the order"])
def test_a_key_outside_the_group_is_refused(secret):
    with pytest.raises(InputError, match="zero or beyond"):
        PrivateKey(secret)


def test_a_witness_is_not_printed():
    assert not shows_secret(repr(Input(Outpoint(bytes(32), 0), SECRET)))
