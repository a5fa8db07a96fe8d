from tests.conftest import installed

SECRET = bytes(range(65, 97))


def test_a_project_that_does_not_use_it_is_left_alone(project):
    status, printed = project(
        test_other="""
        import sys, pytest

        @pytest.fixture
        def ledger():
            return "mine"

        def test_nothing_is_loaded(ledger):
            ours = {name.split(".")[1] for name in sys.modules if name.startswith("kforge_script.")}
            assert (ledger, ours) == ("mine", {"lazy", "testing"})
            assert not {"construct", "kaspa", "rich", "blake3"} & set(sys.modules)

        def test_locals_are_shown():
            (lambda argument: 1 / 0)("still here")
        """
    )
    assert (status, "1 failed, 1 passed" in printed) == (1, True)
    assert "argument = 'still here'" in printed
    assert "kforge" not in printed


def test_failures_show_the_trace_and_no_secret(project, tmp_path):
    (tmp_path / "key").write_text(SECRET.hex())
    (tmp_path / "damaged").write_text(SECRET.hex()[:-1])
    (tmp_path / "long").write_bytes(SECRET + b"!")
    _, printed = project(
        "--showlocals",
        "--full-trace",
        "--continue-on-collection-errors",
        "-vv",
        test_import="""
        from kforge_script import PrivateKey
        PrivateKey.load("key").sign(b"short")
        """,
        test_keys="""
        from pathlib import Path
        from kforge_script import PrivateKey, Template, kas

        def test_compared(alice):
            key = PrivateKey.load("key")
            assert [key, key.ecdsa] == [alice]

        def test_signing():
            PrivateKey.load("key").ecdsa.sign(b"short")

        def test_damaged():
            PrivateKey.load("damaged")

        def test_chained():
            try:
                PrivateKey(Path("long").read_bytes())
            except ValueError as error:
                raise RuntimeError from error

        def test_refused(ledger, alice, bob):
            template = Template.load("htlc")
            htlc = template.compile(receiver=bob, sender=bob, digest=bytes(32), delay=1)
            htlc.spend(ledger.fund(htlc, kas(1)), "refund", sig=alice, to=alice.address)
        """,
    )
    assert "5 failed, 1 error" in printed
    assert SECRET.hex()[8:24] not in printed
    assert SECRET[4:16].decode() not in printed
    assert 'requirement "the sender has signed" fails' in printed.partition("kforge trace")[2]


def test_one_option_makes_the_ledger_a_real_node(project):
    installed("kaspad")
    status, printed = project(
        "--kforge-simnet",
        test_node="""
        def test_it(ledger, simnet):
            assert ledger is simnet and ledger.url.startswith("ws://127.0.0.1:")
        """,
    )
    assert (status, "1 passed" in printed) == (0, True)


def test_asking_for_a_node_that_is_missing_is_an_error(project, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert project("--kforge-simnet") == (4, "ERROR: --kforge-simnet needs kaspad on PATH\n\n")
