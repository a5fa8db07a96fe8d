"""Whole contracts as people write them, each with all the rules that it must raise."""

import pytest
from kaspa.experimental import silverscript

from tests.audit.words import ALICE, BOB, rules

FREE, TWICE, UNPINNED = "anyone-can-spend", "double-satisfaction", "unpinned-amount"
SPLICE, SIGN, LOST, UNRELAYED = "unchecked-splice", "signed-bytes", "unspendable", "non-standard"
UNENFORCED, COPIED = "unenforced-lock-time", "front-running"

TO_P2SH = "blake2b 0x0000aa20 swap cat 0x87 cat"

BACK = "OWN txinputspk OWN txoutputspk equalverify"
TO_BOTH = "ALONE FIRST_TO_BOB 1 txoutputspk TO_ALICE equalverify"
TO_BOB_AND_BACK = "ALONE FIRST_TO_BOB 1 txoutputspk OWN txinputspk equalverify"
BOTH = "0 txoutputamount 1 txoutputamount add"
NEXT_TO_BOB = "OWN 1add txoutputspk TO_BOB equalverify OWN 1add txoutputamount HELD numequalverify"
OWN_TAIL = f"0x7520{BOB.public.hex()}ac"
VESTING = f"{BACK} PAID HELD txlocktime 5000 sub 100 mul sub greaterthanorequal"
KEY_HASH = "over sha256 over 0 swap substr DIGEST rot {} 0 swap substr equalverify checksig"
PAYS = f"{TO_P2SH} OWN txoutputspk equalverify OWN_FULL 1"


CASES = {
    "htlc": ("if sha256 DIGEST equalverify BOB else 9 checksequenceverify ALICE endif checksig",),
    "htlc that drops as on Bitcoin": ("9 checklocktimeverify drop ALICE checksig",),
    "htlc, open refund": ("if sha256 DIGEST equal else 9 checklocktimeverify 1 endif", FREE),
    "key hash, any length": (KEY_HASH.format(""), FREE),
    "key hash, whole length": (KEY_HASH.format("32 max"),),
    "htlc, digest not verified": ("sha256 DIGEST equal drop 1", FREE),
    "preimage that the script shows": ('sha256 "a long open secret" sha256 equal', FREE),
    "preimage that is the outpoint": ("sha256 OWN outpointtxid sha256 equal", FREE),
    "hash of the payload": ("0 32 txpayloadsubstr sha256 DIGEST equal", COPIED),
    "secret of which one byte counts": ("0 1 substr sha256 DIGEST equal", FREE),
    "selector with a default": (
        "dup 1 equal if drop ALICE checksig else 2 equal if BOB checksig else 1 endif endif",
        FREE,
    ),
    "multisig, count from the witness": ("ALICE BOB 2 checkmultisig", FREE),
    "key from the output": ("0 3 35 txoutputspksubstr checksig", FREE),
    "key from another input": ("1 3 35 txinputspksubstr checksig", FREE),
    "key from the start of the witness": ("OWN 67 99 txinputscriptsigsubstr checksig nip", FREE),
    "key chosen by index": ("ALICE BOB cat swap 32 mul dup 32 add substr checksig",),
    "key that is not Bob's": ("dup BOB equal not verify checksig", FREE),
    "oracle chosen by the spender": ("DIGEST swap checksigfromstack", FREE),
    "additive": (f"if ALICE checksig else {BACK} PAID 100 sub HELD greaterthanorequal endif",),
    "additive, any amount": (f"if ALICE checksig else {BACK} 1 endif", UNPINNED),
    "input 0 stands for this coin": (
        "0 txinputspk 0 txoutputspk equalverify 0 txoutputamount 0 txinputamount equal",
        FREE,
    ),
    "amount of input 0": ("OWN_TO_BOB PAID 0 txinputamount greaterthanorequal", UNPINNED),
    "subscription": (
        f"{TO_BOB_AND_BACK} 0 txoutputamount 100000000 equalverify "
        "1 txoutputamount HELD 101000000 sub greaterthanorequal",
    ),
    "subscription, free change": (f"{TO_BOB_AND_BACK} 0 txoutputamount 100000000 equal", UNPINNED),
    "allowance": (
        f"{TO_BOB_AND_BACK} 0 txoutputamount 100000000 lessthanorequal verify "
        f"{BOTH} HELD 1000000 sub greaterthanorequal",
    ),
    "split": (
        f"{TO_BOTH} 0 txoutputamount HELD 1 mul 100 div equalverify {BOTH} HELD 1000000 sub equal",
    ),
    "split at will": (f"{TO_BOTH} {BOTH} HELD 1000000 sub equal",),
    "share from 0%": (
        "OWN_TO_BOB dup 0 101 within verify HELD mul 100 div PAID lessthanorequal",
        UNPINNED,
    ),
    "share from 90%": ("OWN_TO_BOB dup 90 101 within verify HELD mul 100 div PAID equal", UNPINNED),
    "fee up to the coin": (
        "OWN_TO_BOB dup 0 HELD within verify HELD swap sub PAID equal",
        UNPINNED,
    ),
    "fee up to 1%": (
        "OWN_TO_BOB dup HELD 100 div lessthan verify HELD swap sub PAID equal",
        UNPINNED,
    ),
    "any fee that leaves something": (
        "OWN_TO_BOB HELD swap sub PAID equalverify PAID 0 greaterthan",
        UNPINNED,
    ),
    "amount from the lock time": (
        "OWN_TO_BOB PAID txlocktime greaterthanorequal",
        UNPINNED,
        UNENFORCED,
    ),
    "amount from the sequence": ("OWN_TO_BOB PAID OWN txinputseq bin2num numequal", UNPINNED),
    "vesting": (f"5000 checklocktimeverify {VESTING}", UNPINNED),
    "vesting, lock time not enforced": (VESTING, UNPINNED, UNENFORCED),
    "amount of input 0, less a fee": (
        "OWN_TO_BOB PAID 0 txinputamount 1000000 sub greaterthanorequal",
        UNPINNED,
    ),
    "the lesser of the coin and a bid": (
        "OWN_TO_BOB dup 0 greaterthan verify HELD min PAID equal",
        UNPINNED,
    ),
    "price times quantity": (
        "OWN_TO_BOB dup 0 greaterthan verify 50000000 mul PAID equal",
        UNPINNED,
    ),
    "fee of up to 5%": (
        "OWN_TO_BOB dup 6 lessthan verify HELD mul 100 div PAID add HELD equal",
        UNPINNED,
    ),
    "coin and fee compared": ("OWN_TO_BOB PAID 1000000 add HELD greaterthanorequal",),
    "payee checked in parts": (
        "OWN 0 3 txoutputspksubstr 0x000020 equalverify OWN 3 35 txoutputspksubstr BOB equalverify "
        "OWN 35 36 txoutputspksubstr 0xac equalverify OWN txoutputspklen 36 equalverify OWN_FULL 1",
    ),
    "payee sliced to its end": (
        "OWN 0 OWN txoutputspklen txoutputspksubstr TO_BOB equalverify OWN_FULL 1",
    ),
    "fee for each input": ("OWN_TO_BOB PAID HELD 5000 txinputcount mul sub equal",),
    "branches that overlap": (f"if PAY_BOB else {NEXT_TO_BOB} endif 1", TWICE),
    "leader beside a plain spend": (
        "if PAY_BOB else OWN 1 equalverify FIRST_TO_BOB FIRST_FULL endif 1",
        TWICE,
    ),
    "branches that agree": ("if PAY_BOB else OWN 0 equalverify FIRST_TO_BOB FIRST_FULL endif 1",),
    "either place": ("if PAY_BOB else ALONE FIRST_TO_BOB FIRST_FULL endif 1",),
    "signer of another output": (
        "1 txinputspk TO_ALICE equal if 1 else FIRST_TO_BOB FIRST_FULL 1 endif",
        TWICE,
    ),
    "one coin of each covenant": (
        "OWN_ID covinputcount 1 equalverify FIRST_TO_BOB FIRST_FULL 1",
        TWICE,
    ),
    "covenant id and nothing else": (
        "OWN authoutputcount 1 equalverify OWN 0 authoutputidx txoutputamount HELD equal",
        FREE,
    ),
    "token under a minter": ("DIGEST 0 covinputidx drop 1",),
    "token under any minter": ("covinputcount 0 greaterthan", FREE),
    "follower of any covenant": ("0 covinputidx OWN numnotequal", FREE),
    "owner shown by any covenant": ("0 covinputidx txinputspk 3 35 substr checksig", FREE),
    "companion named by one byte": ("1 inputcovenantid 0 1 substr 0x07 equal", FREE),
    "companion that is this coin": ("txinputspk OWN txinputspk equal", FREE),
    "any input with the token": ("inputcovenantid DIGEST equal",),
    "counter": (f"8 num2bin 0x08 swap cat {OWN_TAIL} cat {PAYS}",),
    "counter, any width": (f"0x08 swap cat {OWN_TAIL} cat {PAYS}", SPLICE),
    "two fields measured together": (
        f"2dup cat size 40 equalverify 2drop 0x08 swap cat swap 0x20 swap cat cat "
        f"{OWN_TAIL} cat {PAYS}",
        SPLICE,
    ),
    "splice compared by hash": (
        f"0x20 swap cat {OWN_TAIL} cat blake2b OWN 4 36 txoutputspksubstr equalverify "
        "OWN 0 4 txoutputspksubstr 0x0000aa20 equalverify OWN_FULL 1",
        SPLICE,
        FREE,
    ),
    "splice compared through another hash": (
        f"0x20 swap cat {OWN_TAIL} cat {TO_P2SH} sha256 OWN txoutputspk sha256 equalverify "
        "OWN_FULL 1",
        SPLICE,
    ),
    "successor that is any key": (f"size 32 equalverify 0x20 swap cat 0xac cat {PAYS}", FREE),
    "payee that is any key": (
        "size 32 equalverify 0x000020 swap cat 0xac cat OWN txoutputspk equalverify OWN_FULL 1",
        FREE,
    ),
    "code from the start of the witness": (f"drop OWN 1 21 txinputscriptsigsubstr {PAYS}", FREE),
    "code from the spender, tail fixed": (
        f"size 20 equalverify {OWN_TAIL} cat {PAYS}",
        FREE,
    ),
    "script without its version": (
        "OWN txoutputspk 0x20 BOB cat 0xac cat equalverify OWN_FULL 1",
        UNRELAYED,
    ),
    "key of any version": ("OWN 3 35 txoutputspksubstr BOB equalverify OWN_FULL 1", FREE),
    "script of any version": (
        "OWN 2 36 txoutputspksubstr 0x20 BOB cat 0xac cat equalverify OWN_FULL 1",
        FREE,
    ),
    "coin toss on a byte": ("SIGNED blake2b 0 1 substr 64 lessthan", SIGN),
    "coin toss on the sign": ("SIGNED blake2b 0 1 substr 0 lessthan",),
    "die": ("SIGNED blake2b 0 4 substr bin2num 6 mod 1add 3 greaterthan", SIGN),
    "die against a guess": ("SIGNED blake2b 0 4 substr 6 mod numequal", SIGN),
    "lowest hash wins": ("SIGNED sha256 0 4 substr swap sha256 0 4 substr lessthan", SIGN),
    "both locks": ("9 checklocktimeverify 9 checksequenceverify ALICE checksig",),
    "verify at the end": ("ALICE checksigverify 0", LOST),
    "compressed key": (f"0x02{BOB.public.hex()} checksig", LOST),
    "lock of nine bytes": ("0x010000000000000000 checklocktimeverify ALICE checksig", LOST),
    "three of two": ("3 ALICE BOB 2 checkmultisig", LOST),
    "more out than in": ("ALONE FIRST_TO_BOB 0 txoutputamount HELD greaterthan", UNRELAYED),
    "one of sixteen": ("1 " + "ALICE " * 16 + "16 checkmultisig", UNRELAYED),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_by_hand(name):
    text, *expected = CASES[name]
    assert rules(text) == set(expected)


TO_OWNER = "require(tx.outputs[{0}].scriptPubKey == byte[](new ScriptPubKeyP2PK(owner)));"
FULL = "require(tx.outputs[{0}].value >= tx.inputs[this.activeInputIndex].value - 1000000);"
OWN = "this.activeInputIndex"
SILVER = {
    "signed": ("entry go(sig s) { require(checkSig(s, owner)); }",),
    "any key": ("entry go(sig s, pubkey k) { require(checkSig(s, k)); }", FREE),
    "own output": (f"entry go() {{ {TO_OWNER} {FULL} }}".replace("{0}", OWN),),
    "first output": (f"entry go() {{ {TO_OWNER} {FULL} }}".replace("{0}", "0"), TWICE),
    "any amount": (f"entry go() {{ {TO_OWNER} }}".replace("{0}", OWN), UNPINNED),
    "counter": (
        f"int n = 0; entry go() {{ validateOutputState({OWN}, State{{n: n + 1}}); "
        f"{FULL.format(OWN)} }}",
    ),
    "counter, first output": (
        "int n = 0; entry go() { validateOutputState(0, State{n: n + 1}); }",
        TWICE,
        UNPINNED,
    ),
    "note": (
        f"pubkey k = owner; entry go(sig s, pubkey to) {{ require(checkSig(s, k)); "
        f"validateOutputState({OWN}, State{{k: to}}); }}",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SILVER)
def test_silverscript(name):
    body, *expected = SILVER[name]
    compiled = silverscript.compile(f"contract C(pubkey owner) {{ {body} }}", [ALICE.public])
    assert rules(compiled.bytecode) == set(expected)
