import gzip
import inspect
import json
import random
import re
import subprocess
import sys
from importlib import import_module
from types import ModuleType
from urllib.request import Request, urlopen

import pytest

from kforge_script.errors import InputError
from kforge_script.tx import curve
from kforge_script.web import packages
from kforge_script.web.site import built_site
from tests.conftest import installed

IN_PYODIDE = """
import { readFileSync } from "node:fs";
const { startPython } = await import("./python.js");
const python = await startPython(new Uint8Array(readFileSync("python.zip")));
console.log(python.runPython(readFileSync(process.argv[1], "utf8")));
"""

# Run both here, on the compiled libraries, and in Pyodide, on their stand-ins.
OUTCOMES = """
import json
from blake3 import blake3
from kforge_script.script import ScriptError
from kforge_script.tx import curve

def outcome(name, *parts):
    parts = list(map(bytes.fromhex, parts))
    if name == "blake3":
        return blake3(parts[0], key=parts[1] or None).digest().hex()
    try:
        result = getattr(curve, name)(*parts)
    except ScriptError as error:
        return str(error)
    except ValueError:
        return "unreadable"
    return result.hex() if isinstance(result, bytes) else result
"""
ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141


def test_a_package_that_is_not_the_pinned_one_is_neither_used_nor_kept(tmp_path, monkeypatch):
    def npm(*arguments, folder):
        (folder / "uqr-0.1.3.tgz").write_bytes(b"another")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(packages, "run_node_tool", npm)
    (cached := packages.cache_folder() / "uqr-0.1.3.tgz").write_bytes(b"damaged")
    with pytest.raises(InputError, match="pinned hash"):
        packages.files_of(packages.QR_CODES)
    assert cached.read_bytes() == b"damaged"


def test_a_missing_node_js_is_named(kforge, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", "")
    finished = kforge("web", "--out", tmp_path / "site")
    assert (finished.status, "npm is not on PATH" in finished.err) == (2, True)


def test_someone_elses_folder_is_not_written_over(kforge, tmp_path):
    (own := tmp_path / "index.html").write_text("mine")
    assert kforge("web", "--out", tmp_path).status == kforge("web", "--out", own).status == 2
    assert own.read_text() == "mine"


@pytest.mark.slow
def test_the_written_site_is_small_and_off_mainnet(kforge, tmp_path):
    installed("npm")
    assert [kforge("web", "--out", tmp_path).status for _ in range(2)] == [0, 0]
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert sum(len(gzip.compress(path.read_bytes(), 6)) for path in files) <= 9_000_000
    assert json.loads((tmp_path / "site.json").read_text())["armMainnet"] is False


@pytest.mark.slow
def test_the_server_compresses_for_those_who_ask(site_url):
    url = f"{site_url}vendor/pyodide/pyodide.asm.wasm"
    with urlopen(Request(url, headers={"Accept-Encoding": "gzip"})) as small, urlopen(url) as whole:
        assert gzip.decompress(small.read()) == whole.read()
        assert small.headers["Content-Type"] == "application/wasm"


def cryptography_cases():
    draw = random.Random(1).randbytes
    for size in (0, 1, 64, 1024, 1025, 5000):
        yield from (("blake3", draw(size), key) for key in (b"", draw(32)))
    edges = [n.to_bytes(32) for n in (0, 1, 5, ORDER - 1, ORDER, 2**256 - 2**32 - 977, 2**256 - 1)]
    yield from (("is_secret", each) for each in edges)
    for digest in (bytes(32), b"\xff" * 32, draw(32)):
        secret, entropy = draw(32), draw(32)
        key = curve.compressed_key(secret)
        yield "compressed_key", secret
        yield "sign_schnorr", digest, secret, entropy
        yield "sign_ecdsa", digest, secret
        der = curve.to_der(curve.sign_ecdsa(digest, secret))
        yield from (("from_der", each) for each in (der, der[:-1], der + b"\0", b""))
        for name, signature, own in (
            ("verify_schnorr", curve.sign_schnorr(digest, secret, entropy), key[1:]),
            ("verify_ecdsa", curve.sign_ecdsa(digest, secret), key),
        ):
            r, s = signature[:32], signature[32:]
            negated = r + (ORDER - int.from_bytes(s)).to_bytes(32)
            forms = [signature, negated, signature[1:], signature + b"\x01", b""]
            forms += [form for each in edges for form in (r + each, each + s)]
            yield from ((name, form, digest, own) for form in forms)
            yield from ((other, form) for form in forms for other in ("with_low_s", "to_der"))
            keys = [own[:-32] + each for each in edges] + [b"", key, key[1:], b"\x04" + key[1:]]
            yield from ((name, signature, digest, each) for each in keys)


def test_the_stand_in_has_all_that_we_use_of_libsecp256k1(monkeypatch):
    monkeypatch.setitem(sys.modules, "services", ModuleType("services"))
    stand_in = import_module("kforge_script.web.browser.standins.btclib_secp256k1")
    used = set(re.findall(r"\b(dsa|keys|ssa|xonly)\.(\w+)\(", inspect.getsource(curve)))
    assert len(used) > 5
    assert [name for part, name in used if not hasattr(getattr(stand_in, part), name)] == []


@pytest.mark.slow
def test_the_browsers_cryptography_agrees_with_the_nodes_libraries(tmp_path):
    node = installed("node")
    cases = [[name, *(part.hex() for part in parts)] for name, *parts in cryptography_cases()]
    exec(OUTCOMES, native := {})
    expected = [native["outcome"](*case) for case in cases]
    assert {True, False} < set(expected)
    command = [node, "--input-type=module", "--eval", IN_PYODIDE, program := tmp_path / "cases.py"]
    program.write_text(f"{OUTCOMES}\njson.dumps([outcome(*case) for case in {cases}])")
    done = subprocess.run(command, cwd=built_site(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    assert json.loads(done.stdout) == expected
