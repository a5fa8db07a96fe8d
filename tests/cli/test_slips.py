"""A wrong file's name on the command line shows no secret and destroys nothing."""

import io
import json

import pytest

from kforge_script import PrivateKey
from kforge_script.chain.rpc import NodeError, Rpc
from kforge_script.cli import main
from kforge_script.dice.seeds import HouseSeed

READERS = [
    *("asm", "audit", "check", "compile", "convert", "disasm", "inspect", "trace"),
    *("ketapola verify", "dice verify", "inspect 51 --template", "inspect 51 --artifact"),
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("command", READERS)
def test_no_command_prints_a_secret(kforge, folder, monkeypatch, command):
    PrivateKey.generate().save("wallet")
    HouseSeed.generate().save("house.secret")
    key = (folder / "wallet").read_text().strip()
    seed = json.loads((folder / "house.secret").read_text())["houseSeed"]
    (folder / "a.key").write_text(f"0x{key}\r\n", encoding="utf-16")
    (folder / "wrapped").write_text(f"{key[:40]}\n{key[40:]}\n")
    (folder / "env").write_text(f"# the house\nPRIVATE_KEY={key}\n")
    for name in ("wallet", "a.key", "wrapped", "env", "house.secret", key, "-"):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(key.encode())))
        finished = kforge(*command.split(), name)
        assert finished.status == 2
        assert not shows(key, finished)
        assert not shows(seed, finished)


def shows(secret, finished):
    return any(secret[at : at + 8] in finished.out + finished.err for at in range(57))


def commands(app, words=()):
    names = [name for name in app if not name.startswith("-")]
    for name in names:
        yield from commands(app[name], (*words, name))
    if not names:
        yield words, [each for each in app.assemble_argument_collection() if not each.is_flag()]


def test_a_key_pasted_for_any_argument_is_not_shown(kforge, monkeypatch):
    def unreachable(*where, **options):
        raise NodeError(f"cannot reach {where}")

    monkeypatch.setattr(Rpc, "connect", unreachable)
    monkeypatch.setattr("socket.getaddrinfo", unreachable)
    key = bytes(range(200, 232)).hex()
    shown = {}
    for words, arguments in commands(main._app()):
        needed = [each for each in arguments if each.required]
        # The others would start to serve, or take long.
        for chosen in arguments if needed and words != ("simnet",) else ():
            line = []
            for each in (*(other for other in needed if other is not chosen), chosen):
                value = key if each is chosen else "51"
                line += [value] if each.is_positional_only() else [each.name, value]
            shown[(*words, chosen.name)] = shows(key, kforge(*words, *line))
    assert len(shown) > 80
    assert [argument for argument in shown if shown[argument]] == []


def test_a_prefix_makes_32_bytes_a_script(kforge, folder):
    (file := folder / "script.hex").write_text("51" * 32)
    assert all(words in kforge("disasm", file).err for words in ("looks like a key", "0x"))
    file.write_text("0x" + "51" * 32)
    assert kforge("disasm", file).out.split() == ["Op1"] * 32


def test_a_page_replaces_only_a_page_or_an_empty_file(kforge, folder):
    (script := folder / "script.hex").write_text("51")
    (own := folder / "index.html").write_text("<!doctype html>")
    for file in (script, own):
        before = file.read_text()
        assert kforge("trace", script, "--html", file).status == 2
        assert file.read_text() == before
    (page := folder / "page.html").touch()
    assert [kforge("trace", code, "--html", page).status for code in ("51", "00")] == [0, 1]
    assert page.read_text() == kforge("trace", "00", "--html", "-").out.removesuffix("\n")


@pytest.mark.parametrize("command", ["audit", "disasm", "inspect", "trace"])
def test_a_dash_is_standard_input_though_a_file_has_that_name(kforge, folder, monkeypatch, command):
    class Pipe(io.BytesIO):
        def seek(self, *where):
            raise io.UnsupportedOperation

    (folder / "-").write_text("00")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(Pipe(b"5175")))
    assert kforge(command, "-") == kforge(command, "5175")


@pytest.mark.parametrize(
    ("argument", "words"),
    [("OpTrue # as in a.kasm", "passes"), ("Open.hex", "No such file"), ("opening", "no file or")],
)
def test_an_argument_is_told_from_a_file_that_is_missing(kforge, argument, words):
    assert words in "".join(kforge("trace", argument)[1:])
