"""Each rule on hand-written scripts: the faults, and the safe scripts that look like them."""

import pytest

from kforge_script.audit import audit
from tests.audit.words import rules, script

SPLIT = "OpDup OpTxOutputSpk TO_BOB OpEqualVerify OpTxOutputAmount HELD OpGreaterThanOrEqual"
ROLL = "SIGNED OpSHA256"

CASES = {
    None: [
        # Who may spend.
        "ALICE OpCheckSig",
        "ALICE OpCheckSig 1 OpEqual",
        "ALICE OpCheckSig OpNotIf OpReturn OpEndIf 1",
        "OpDup OpBlake2b DIGEST OpEqualVerify OpCheckSig",
        "OpDup ALICE OpEqual OpOver BOB OpEqual OpBoolOr OpVerify OpCheckSig",
        "OpIf ALICE OpElse BOB OpEndIf OpCheckSig",
        "ALICE BOB 2 OpRoll OpPick OpNip OpNip OpDup ALICE OpEqualVerify OpCheckSig",
        "1 ALICE BOB 2 OpCheckMultiSig",
        "ALICE OpCheckSig OpSwap BOB OpCheckSig OpBoolOr",
        "ALICE OpCheckSig OpSwap BOB OpCheckSig OpAdd 1 OpGreaterThanOrEqual",
        "OpSHA256 DIGEST OpEqualVerify ALICE OpCheckSig",
        "OpSHA256 DIGEST OpEqualVerify PAY_BOB 1",
        "OWN OpTxOutputSpk OpCat OpSHA256 DIGEST OpEqualVerify OWN_FULL 1",
        "OpSHA256 DIGEST OpEqualVerify OpSize 32 OpEqualVerify 0x20 OpSwap OpCat BECOME 1",
        "OpSize 32 OpEqualVerify OpDup OpSHA256 DIGEST OpEqualVerify HAND_OVER",
        "1 OpTxInputSpk TO_ALICE OpEqual",
        "1 OpInputCovenantId DIGEST OpEqual",
        "DIGEST OpCovInputCount 0 OpGreaterThan",
        "OWN_ID 0 OpCovInputIdx OWN OpNumNotEqual",
        "OpTxLockTime OpDup OpCheckLockTimeVerify 9 OpGreaterThan OpVerify ALICE OpCheckSig",
        "DIGEST ALICE OpCheckSigFromStack OpVerify PAY_BOB 1",
        # Two UTXOs.
        "PAY_BOB 1",
        "ALONE FIRST_TO_BOB FIRST_FULL 1",
        "OpTxInputCount 2 OpLessThan OpVerify FIRST_TO_BOB FIRST_FULL 1",
        "OWN 0 OpEqualVerify FIRST_TO_BOB FIRST_FULL 1",
        "OWN OpNot OpVerify FIRST_TO_BOB FIRST_FULL 1",
        "SIGNED FIRST_TO_BOB 1",
        "1 OpTxInputSpk TO_ALICE OpEqualVerify FIRST_TO_BOB 1",
        f"OWN 0 OpAuthOutputIdx {SPLIT}",
        f"OWN 1 OpAdd {SPLIT}",
        f"OWN 2 OpMul 1 OpAdd {SPLIT}",
        f"OpDup OWN OpNumEqualVerify {SPLIT}",
        f"OpDup OpOutputAuthorizingInput OWN OpEqualVerify {SPLIT}",
        "0 OpOutputAuthorizingInput OWN OpEqualVerify FIRST_TO_BOB FIRST_FULL 1",
        "OWN 0 OpAuthOutputIdx 0 OpEqualVerify FIRST_TO_BOB FIRST_FULL 1",
        f"OWN_ID OpCovInputCount 1 OpEqualVerify OWN_ID 0 OpCovOutputIdx {SPLIT}",
        "OpTxInputCount 2 OpEqualVerify 1 OpTxInputSpk OWN OpTxInputSpk OpEqual OpNot OpVerify "
        "FIRST_TO_BOB FIRST_FULL 1",
        "OpTxInputCount 2 OpEqualVerify FIRST_TO_BOB "
        "0 OpTxOutputAmount 1000000 OpAdd "
        "0 OpTxInputAmount 1 OpTxInputAmount OpAdd OpGreaterThanOrEqual",
        "0 40 OpTxPayloadSubstr OWN OpOutpointTxId OWN OpOutpointIndex 8 OpNum2Bin OpCat "
        "OpEqualVerify FIRST_TO_BOB FIRST_FULL 1",
        "ALONE 0 OpTxInputSpk 0 OpTxOutputSpk OpEqualVerify "
        "0 OpTxOutputAmount 0 OpTxInputAmount 1000000 OpSub OpGreaterThanOrEqual",
        "OpTxInputCount OWN Op1Add OpEqualVerify FIRST_TO_BOB FIRST_FULL 1",
        "OWN OpAuthOutputCount OpTxOutputCount OpEqualVerify FIRST_TO_BOB FIRST_FULL 1",
        f"OpIf PAY_BOB 1 OpElse OWN {SPLIT} OpEndIf",
        f"OpIf OWN 2 OpMul OpElse OWN 2 OpMul 1 OpAdd OpEndIf {SPLIT}",
        f"OpIf OWN 0 OpElse OWN 1 OpEndIf OpAuthOutputIdx {SPLIT}",
        f"OpIf OWN 0 OpEqualVerify 0 OpElse OWN OpEndIf {SPLIT}",
        # Amounts.
        "ALONE FIRST_TO_BOB 0 OpTxOutputAmount HELD 500001000000 OpSub OpGreaterThanOrEqual "
        "1 OpTxOutputSpk TO_ALICE OpEqualVerify 1 OpTxOutputAmount 500000000000 OpEqualVerify",
        "OWN_TO_BOB HELD PAID OpSub 1000000 OpLessThanOrEqual",
        "OWN_TO_BOB PAID HELD OpSub 0 OpGreaterThanOrEqual",
        "OWN_TO_BOB PAID HELD OpSub OpNot",
        "OWN_TO_BOB PAID HELD OpSub OpAbs 1000000 OpLessThan",
        "OWN_TO_BOB PAID HELD OpLessThan OpIf OpReturn OpEndIf 1",
        "OWN_TO_BOB OpDup 0 1000000 OpWithin OpVerify HELD OpSwap OpSub PAID OpEqual",
        "OWN_TO_BOB 1000000 OpMin HELD OpSwap OpSub PAID OpEqual",
        "OWN_TO_BOB OpDup 0 OpGreaterThan OpVerify HELD OpAdd PAID OpEqual",
        "OWN OpTxOutputSpk OpSHA256 DIGEST OpEqualVerify OWN_FULL 1",
        "OWN OpTxOutputSpk OWN OpTxInputSpk OpEqualVerify OWN_FULL 1",
        f"PAY_BOB OWN 1 OpAdd {SPLIT}",
        "PAY_BOB 5 OpTxOutputSpk TO_ALICE OpEqualVerify 5 OpTxOutputAmount 100000000 OpEqual",
        # Widths.
        "OpSize 32 OpEqualVerify 0x20 OpSwap OpCat BECOME 1",
        "0x20 OpOver OpCat BECOME OpSize OpNip 32 OpNumEqual",
        "OpSize 32 33 OpWithin OpVerify 0x20 OpSwap OpCat BECOME 1",
        "0x20 OpSwap OpCat OpSize 33 OpEqualVerify BECOME 1",
        "8 OpNum2Bin 0x08 OpSwap OpCat BECOME 1",
        "OpBlake3 0x20 OpSwap OpCat BECOME 1",
        "0 32 OpSubstr 0x20 OpSwap OpCat BECOME 1",
        "OpDup OWN OpOutpointTxId OpEqualVerify 0x20 OpSwap OpCat BECOME 1",
        "OpDup DIGEST OpXor OpDrop 0x20 OpSwap OpCat BECOME 1",
        "OpTuck OpCheckSigVerify 0x20 OpSwap OpCat BECOME 1",
        "OpSize OpDup 2 76 OpWithin OpVerify OpSwap OpCat BECOME 1",
        "OpDup OpSHA256 DIGEST OpEqualVerify 0x51 OpSwap OpCat BECOME 1",
        "OpOver OpSize OpNip OpOver OpSize OpNip OpEqualVerify OpSize 32 OpEqualVerify OpDrop "
        "0x20 OpSwap OpCat BECOME 1",
        # Signs.
        f"{ROLL} 0 2 OpSubstr 0 1000 OpWithin",
        f"{ROLL} 0 2 OpSubstr 0x00 OpCat 1000 OpLessThan",
        f"{ROLL} 0 2 OpSubstr 0xff7f OpAnd 1000 OpLessThan",
        f"{ROLL} 0 4 OpSubstr OpAbs 1000 OpLessThan",
        f"{ROLL} 0 4 OpSubstr 6 OpMod 6 OpAdd 6 OpMod 3 OpLessThan",
        f"{ROLL} 0 2 OpSubstr 0x0000 OpEqual",
        f"{ROLL} 0 2 OpSubstr OpDup 0 OpLessThan OpIf OpNegate OpEndIf 1000 OpLessThan",
        # Relay.
        "SIGNED " * 15 + "1",
        "FIRST_TO_BOB OWN 0 OpEqualVerify 0 OpTxOutputAmount HELD OpEqual",
    ],
    "anyone-can-spend": [
        "",
        "1",
        "OpAdd 5 OpEqual",
        "OpCheckSig",
        "ALICE OpCheckSig OpNot",
        "ALICE OpCheckSig OpDrop 1",
        "ALICE OpCheckSig OpBoolOr",
        "ALICE OpCheckSig OpIf 1 OpElse 100 OpCheckSequenceVerify 1 OpEndIf",
        "ALICE OpCheckSig OpSwap BOB OpCheckSig OpAdd 0 OpGreaterThanOrEqual",
        "0 ALICE 1 OpCheckMultiSig",
        "1 OpSwap ALICE 2 OpCheckMultiSig",
        "ALICE BOB 2 OpCheckMultiSig",
        "0 32 OpTxPayloadSubstr OpCheckSig",
        "OpSHA256 OpEqual",
        "OpSHA256 DIGEST OpEqual OpNot",
        "OpSHA256 0 1 OpSubstr 0x07 OpEqual",
        "OpSize 1 OpEqualVerify OpSHA256 DIGEST OpEqual",
        "DIGEST OpEqual",
        "OpSHA256 0x1234567890123456789012 OpSHA256 OpEqual",
        "P2SH OWN OpTxInputSpk OpEqual",
        "OWN_FULL 1",
        "OWN OpTxOutputSpk OpEqualVerify OWN_FULL 1",
        "P2SH OWN OpTxOutputSpk OpEqualVerify OWN_FULL 1",
        "1 OpTxInputSpk OWN OpTxOutputSpk OpEqualVerify OWN_FULL 1",
        "OWN OpTxOutputSpk TO_BOB OpEqual OpNot",
        "OWN OpOutputCovenantId OWN_ID OpEqual",
        "OWN_ID DIGEST OpEqual",
        "1 OpTxInputSpk OWN OpTxInputSpk OpEqual",
        "1 OpInputCovenantId 0x" + "00" * 32 + " OpEqual",
        "OWN 0 3 OpTxOutputSpkSubstr 0x000020 OpEqual",
        "OpSHA256 DIGEST OpEqualVerify OWN 3 35 OpTxOutputSpkSubstr BOB OpEqualVerify OWN_FULL 1",
    ],
    "front-running": [
        "OpSHA256 DIGEST OpEqual",
        "OpSHA256 OpBlake3 0 20 OpSubstr DIGEST 0 20 OpSubstr OpEqual",
        "OpCat OpSHA256 DIGEST OpEqual",
        "OpIf ALICE OpCheckSig OpElse OpSHA256 DIGEST OpEqual OpEndIf",
        "OpSHA256 DIGEST OpEqualVerify OpCheckSig",
        "OpSHA256 DIGEST OpEqualVerify OWN_FULL 1",
        "OpSHA256 DIGEST OpEqualVerify OWN OpTxOutputSpk OpEqualVerify OWN_FULL 1",
        "OpSHA256 DIGEST OpEqualVerify HELD 500000000 OpEqual",
        "OpSHA256 DIGEST OpEqualVerify 600 OpCheckSequenceVerify 1",
        "OpSHA256 DIGEST OpEqualVerify OpSize 32 OpEqualVerify HAND_OVER",
        "0x02 OpCat ALICE OpCheckSig",
    ],
    "double-satisfaction": [
        "FIRST_TO_BOB FIRST_FULL 1",
        "OpSHA256 DIGEST OpEqualVerify FIRST_TO_BOB FIRST_FULL 1",
        "DIGEST ALICE OpCheckSigFromStack OpVerify FIRST_TO_BOB FIRST_FULL 1",
        "OpCheckSigVerify FIRST_TO_BOB FIRST_FULL 1",
        "0x02 OpCat SIGNED FIRST_TO_BOB FIRST_FULL 1",
        "OpTxInputCount 2 OpLessThanOrEqual OpVerify FIRST_TO_BOB FIRST_FULL 1",
        "OpTxOutputCount 1 OpEqualVerify FIRST_TO_BOB FIRST_FULL 1",
        SPLIT,
        f"OWN 2 OpDiv {SPLIT}",
        f"OWN OpAdd {SPLIT}",
        f"OpTxOutputCount 1 OpSub {SPLIT}",
        f"0 0 OpAuthOutputIdx {SPLIT}",
        f"OWN_ID 0 OpCovOutputIdx {SPLIT}",
        "OWN 2 OpLessThan OpVerify FIRST_TO_BOB FIRST_FULL 1",
        "OpIf OWN 0 OpElse OWN 1 OpEndIf OpEqualVerify FIRST_TO_BOB FIRST_FULL 1",
        f"OpIf OWN OpElse OWN 1 OpAdd OpEndIf {SPLIT}",
        f"OpIf OWN 0 OpEqualVerify 1 OpElse OWN OpEndIf {SPLIT}",
        f"OpIf OWN OpElse OWN 2 OpMul OpEndIf {SPLIT}",
        f"OpIf OWN OpElse OWN 0 OpAuthOutputIdx OpEndIf {SPLIT}",
        f"OpIf OWN 2 OpMul OpElse OWN 2 OpMul 2 OpAdd OpEndIf {SPLIT}",
    ],
    "unpinned-amount": [
        "OWN_TO_BOB PAID 500000000 600000000 OpWithin",
        "OWN_TO_BOB PAID 100 OpMul HELD 99 OpMul OpGreaterThan",
        "OWN_TO_BOB PAID 8 OpNum2Bin 0x0065cd1d00000000 OpEqual",
        "OWN_TO_BOB PAID 500000000 OpEqual",
        "OWN_TO_BOB PAID HELD 100 OpDiv OpGreaterThanOrEqual",
        "OWN_TO_BOB 1",
        "OpSHA256 DIGEST OpEqualVerify OWN_TO_BOB 1",
        "OWN_TO_BOB PAID 0 OpGreaterThan",
        "OWN_TO_BOB PAID HELD OpLessThanOrEqual",
        "OWN_TO_BOB PAID HELD OpGreaterThanOrEqual OpDrop 1",
        "OWN_TO_BOB PAID OpEqual",
        "OWN_TO_BOB HELD OpSwap OpSub PAID OpLessThanOrEqual",
        "OWN_TO_BOB OpDup 0 OpGreaterThan OpVerify HELD OpSwap OpSub PAID OpEqual",
        "OWN_TO_BOB PAID 1 OpTxInputAmount OpGreaterThanOrEqual",
        "OWN_TO_BOB PAID 7 OpTxOutputAmount OpAdd HELD OpGreaterThanOrEqual",
        "ALONE FIRST_TO_BOB 1 OpTxOutputAmount 100000000 OpEqual",
        "OWN_TO_BOB OpIf OWN_FULL OpEndIf 1",
        "OWN_TO_BOB PAID 0 OpTxInputAmount 1000000 OpSub OpGreaterThanOrEqual",
        "OWN_TO_BOB PAID 1000000 HELD OpSub OpGreaterThanOrEqual",
        "OWN_TO_BOB PAID HELD OpNegate 1000000 OpAdd OpGreaterThanOrEqual",
        "OWN_TO_BOB PAID 100 HELD OpDiv OpGreaterThanOrEqual",
        "OWN_TO_BOB PAID HELD 100000000000000 OpSub OpGreaterThanOrEqual",
    ],
    "unchecked-splice": [
        "0x20 OpSwap OpCat BECOME 1",
        "SIGNED 0x20 OpSwap OpCat BECOME 1",
        "OpSize 32 OpLessThanOrEqual OpVerify 0x20 OpSwap OpCat BECOME 1",
        "OpSize OpDrop 0x20 OpSwap OpCat BECOME 1",
        "1 OpAdd 0x08 OpSwap OpCat BECOME 1",
        "OpDup OpSHA256 DIGEST OpEqualVerify 0x20 OpSwap OpCat BECOME 1",
        "OpSize 32 OpEqualVerify 0x20 OpSwap OpCat 0x20 OpCat OpSwap OpCat BECOME 1",
        "OpSize OpSwap OpCat BECOME 1",
        "0x20 0 OpTxPayloadLen OpTxPayloadSubstr OpCat BECOME 1",
    ],
    "signed-bytes": [
        f"{ROLL} 0 2 OpSubstr 0 40000 OpWithin",
        "SIGNED OWN OpOutpointTxId 0 2 OpSubstr 1000 OpLessThan",
        f"{ROLL} 0 2 OpSubstr 1000 OpLessThan",
        f"{ROLL} 0 2 OpSubstr OpBin2Num 1000 OpGreaterThanOrEqual",
        f"{ROLL} 0 2 OpSubstr 0x00 OpSwap OpCat 1000 OpLessThan",
        f"{ROLL} 0 2 OpSubstr 0x7fff OpAnd 1000 OpLessThan",
        f"{ROLL} 0 4 OpSubstr 100 OpMod 49 OpLessThan",
        f"{ROLL} 0 4 OpSubstr 2 OpMod 1 OpNumEqual",
        f"{ROLL} 0x00 OpCat 0 4 OpSubstr 1000 OpLessThan",
    ],
    "unbound-message": [
        "ALICE OpCheckSigFromStack",
        "OpSHA256 ALICE OpCheckSigFromStack OpVerify PAY_BOB 1",
        "DIGEST ALICE OpCheckSigFromStack",
    ],
    "fee-burn": [
        "ALONE OpTxOutputCount 1 OpEqualVerify FIRST_TO_BOB 1",
    ],
    "slow-drip": [
        "OWN OpTxOutputSpk OWN OpTxInputSpk OpEqualVerify PAID HELD 5000000 OpSub OpGreaterThan",
    ],
    "unenforced-lock-time": [
        "OpTxLockTime 900000000 OpGreaterThanOrEqual OpVerify ALICE OpCheckSig",
        "OpTxLockTime 900000000 OpLessThan OpVerify ALICE OpCheckSig",
        "OpTxLockTime 900000000 1000000000 OpWithin",
    ],
    "unspendable": [
        "0",
        "OpReturn",
        "1 1",
        "OpIf 1",
        "1 raw:4c",
        "0 OpIf OpLShift OpEndIf 1",
        "OpFromAltStack",
        "OpDup 1 OpEqualVerify 2 OpEqual",
        "OpDup 5 OpLessThan OpVerify 7 OpGreaterThan",
        "Op2Dup OpLessThan OpVerify OpGreaterThanOrEqual",
        "Op2Dup OpLessThan OpVerify OpGreaterThan",
        "OpSize 32 OpEqualVerify OpSize 33 OpEqualVerify",
        "OpSHA256 0x0102 OpEqual",
        "OpSHA256 1000 OpLessThan",
        "OpDepth 2 OpEqualVerify",
        "ALONE 1 OpTxInputAmount",
        "ALONE OWN 1 OpEqual",
        "OWN 0 OpAuthOutputIdx OpDrop OWN OpAuthOutputCount OpNot",
        "OpTxOutputCount 1 OpEqualVerify 1 OpTxOutputAmount",
        "0x0102 OpCheckSig",
        "0x" + "ff" * 32 + " OpCheckSig",
        "100 OpCheckLockTimeVerify 600000000000 OpCheckLockTimeVerify 1",
        "1 " * 245 + "OpDrop " * 244,
        "OWN_TO_BOB OWN OpTxOutputSpk TO_ALICE OpEqual",
    ],
    "non-standard": [
        "SIGNED " * 16 + "1",
        "OpIf SIGNED OpElse " + "SIGNED " * 15 + "OpEndIf 1",
        "SIGNED OWN OpTxOutputSpk 0x000051 OpEqual",
        "SIGNED OWN OpTxOutputSpk 0x20 ALICE OpCat 0xac OpCat OpEqual",
        "SIGNED OpTxVersion 2 OpEqual",
        "OWN_TO_BOB PAID 1000 OpEqual",
        "ALONE OWN_TO_BOB PAID 1000 OpEqual",
        "SIGNED 1 OpTxOutputAmount 1999000 OpLessThan",
        "ALONE FIRST_TO_BOB 0 OpTxOutputAmount HELD 1000 OpSub OpGreaterThanOrEqual",
        "ALONE FIRST_TO_BOB FIRST_FULL 1 OpTxOutputAmount 1000 OpEqualVerify "
        "HELD 100000000 OpEqual",
    ],
}


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        pytest.param(
            text, rule, id=f"{rule}: {text[:90]}", marks=[pytest.mark.slow] * (nth % 20 > 0)
        )
        for rule, texts in CASES.items()
        for nth, text in enumerate(texts)
    ],
)
def test_a_script_raises_its_rule_and_no_other(text, rule):
    assert rules(text) == ({rule} if rule else set())


def test_a_finding_names_its_path_and_its_opcode():
    code = script("OpIf SIGNED OpElse FIRST_TO_BOB FIRST_FULL OpEndIf 1")
    result = audit(code)
    (finding,) = result.findings
    assert result.paths[finding.path].turns == {0: False}
    assert code[finding.offset :].startswith(script("OpTxOutputSpk"))
    assert "OpTxInputIndex" in finding.fix
