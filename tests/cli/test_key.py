import os
import stat
import subprocess
import sys

import pytest


@pytest.fixture
def key_file(kforge, tmp_path):
    assert kforge("key", "new", tmp_path / "a.key").out.startswith("kaspatest:q")
    return tmp_path / "a.key"


def test_a_key_is_private_and_is_never_overwritten(kforge, key_file):
    secret = key_file.read_text()
    assert (len(secret.strip()), stat.S_IMODE(key_file.stat().st_mode)) == (64, 0o600)
    assert kforge("key", "new", key_file).status == 2
    assert key_file.read_text() == secret


def test_a_key_cannot_go_to_standard_output(kforge, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert kforge("key", "new", "-").status == 2
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_key_saved_on_windows_is_the_same_key(kforge, key_file, tmp_path, encoding):
    (tmp_path / "b.key").write_text(key_file.read_text().upper(), encoding, newline="\r\n")
    assert kforge("key", "address", tmp_path / "b.key") == kforge("key", "address", key_file)


@pytest.mark.parametrize("command", ["compile", "asm", "check", "dice verify", "ketapola verify"])
def test_a_key_file_given_by_mistake_is_not_shown(kforge, key_file, command):
    secret, done = key_file.read_text().strip(), kforge(*command.split(), key_file)
    assert done.status == 2
    assert not any(secret[at : at + 12] in done.out + done.err for at in range(52))


@pytest.mark.parametrize("command", ["key address", "key address a.key", "dice demo"])
def test_a_key_typed_by_mistake_is_not_shown(kforge, key_file, command):
    secret = key_file.read_text().strip()
    done = kforge(*command.split(), secret)
    assert done.status == 2
    assert secret[:12] not in done.out + done.err


def test_a_key_is_saved_on_a_volume_with_no_hard_links(kforge, tmp_path, monkeypatch):
    monkeypatch.delattr(os, "link")
    assert kforge("key", "new", tmp_path / "a.key").status == 0
    saved = (tmp_path / "a.key").read_text()
    assert kforge("key", "new", tmp_path / "a.key").status == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == [saved]


def test_redirected_output_is_utf_8_whatever_the_code_page():
    command = [sys.executable, "-m", "kforge_script", "dice", "demo"]
    shown = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "(2×)" in shown.decode()
