"""The one table of opcodes, which every other part reads."""

from typing import NamedTuple


class Opcode(NamedTuple):
    """An opcode and its stack picture, top last. `...` stands for a varying number of items."""

    code: int
    name: str
    family: str
    takes: tuple[str, ...] = ()
    gives: tuple[str, ...] = ()

    @property
    def picture(self) -> str:
        return " ".join((*self.takes, "--", *self.gives))


_FAMILIES = {
    "push": """
        4c OpPushData1 -- item
        4d OpPushData2 -- item
        4e OpPushData4 -- item
        4f Op1Negate -- item
    """,
    "flow": """
        61 OpNop --
        63 OpIf condition --
        64 OpNotIf condition --
        67 OpElse --
        68 OpEndIf --
        69 OpVerify condition --
        6a OpReturn --
    """,
    "stack": """
        6b OpToAltStack a --
        6c OpFromAltStack -- a
        6d Op2Drop a b --
        6e Op2Dup a b -- a b a b
        6f Op3Dup a b c -- a b c a b c
        70 Op2Over a b c d -- a b c d a b
        71 Op2Rot a b c d e f -- c d e f a b
        72 Op2Swap a b c d -- c d a b
        73 OpIfDup a -- a ...
        74 OpDepth -- depth
        75 OpDrop a --
        76 OpDup a -- a a
        77 OpNip a b -- b
        78 OpOver a b -- a b a
        79 OpPick ... depth -- ... copy
        7a OpRoll ... depth -- ... item
        7b OpRot a b c -- b c a
        7c OpSwap a b -- b a
        7d OpTuck a b -- b a b
    """,
    "bytes": """
        7e OpCat left right -- joined
        7f OpSubstr item start end -- part
        82 OpSize item -- item size
        83 OpInvert item -- inverted
        84 OpAnd a b -- result
        85 OpOr a b -- result
        86 OpXor a b -- result
        87 OpEqual a b -- equal
        88 OpEqualVerify a b --
        cd OpNum2Bin number size -- bytes
        ce OpBin2Num bytes -- number
    """,
    "arithmetic": """
        8b Op1Add a -- result
        8c Op1Sub a -- result
        8f OpNegate a -- result
        90 OpAbs a -- result
        91 OpNot a -- result
        92 Op0NotEqual a -- result
        93 OpAdd a b -- result
        94 OpSub a b -- result
        95 OpMul a b -- result
        96 OpDiv a b -- result
        97 OpMod a b -- result
        9a OpBoolAnd a b -- result
        9b OpBoolOr a b -- result
        9c OpNumEqual a b -- result
        9d OpNumEqualVerify a b --
        9e OpNumNotEqual a b -- result
        9f OpLessThan a b -- result
        a0 OpGreaterThan a b -- result
        a1 OpLessThanOrEqual a b -- result
        a2 OpGreaterThanOrEqual a b -- result
        a3 OpMin a b -- result
        a4 OpMax a b -- result
        a5 OpWithin a low high -- result
    """,
    "hash": """
        a7 OpBlake2bWithKey data key -- digest
        a8 OpSHA256 data -- digest
        aa OpBlake2b data -- digest
        d9 OpBlake3 data -- digest
        da OpBlake3WithKey data key -- digest
    """,
    "signature": """
        a9 OpCheckMultiSigECDSA ... count -- valid
        ab OpCheckSigECDSA signature key -- valid
        ac OpCheckSig signature key -- valid
        ad OpCheckSigVerify signature key --
        ae OpCheckMultiSig ... count -- valid
        af OpCheckMultiSigVerify ... count --
        d7 OpCheckSigFromStack signature digest key -- valid
        d8 OpCheckSigFromStackECDSA signature digest key -- valid
    """,
    "lock": """
        b0 OpCheckLockTimeVerify time --
        b1 OpCheckSequenceVerify age --
    """,
    "introspection": """
        b2 OpTxVersion -- version
        b3 OpTxInputCount -- count
        b4 OpTxOutputCount -- count
        b5 OpTxLockTime -- time
        b6 OpTxSubnetId -- lane
        b7 OpTxGas -- gas
        b8 OpTxPayloadSubstr start end -- part
        b9 OpTxInputIndex -- input
        ba OpOutpointTxId input -- id
        bb OpOutpointIndex input -- index
        bc OpTxInputScriptSigSubstr input start end -- part
        bd OpTxInputSeq input -- sequence
        be OpTxInputAmount input -- amount
        bf OpTxInputSpk input -- script
        c0 OpTxInputDaaScore input -- score
        c1 OpTxInputIsCoinbase input -- coinbase
        c2 OpTxOutputAmount output -- amount
        c3 OpTxOutputSpk output -- script
        c4 OpTxPayloadLen -- size
        c5 OpTxInputSpkLen input -- size
        c6 OpTxInputSpkSubstr input start end -- part
        c7 OpTxOutputSpkLen output -- size
        c8 OpTxOutputSpkSubstr output start end -- part
        c9 OpTxInputScriptSigLen input -- size
    """,
    "covenant": """
        cb OpAuthOutputCount input -- count
        cc OpAuthOutputIdx input nth -- output
        cf OpInputCovenantId input -- id
        d0 OpCovInputCount id -- count
        d1 OpCovInputIdx id nth -- input
        d2 OpCovOutputCount id -- count
        d3 OpCovOutputIdx id nth -- output
        d5 OpOutputCovenantId output -- id
        d6 OpOutputAuthorizingInput output -- input
    """,
    "oracle": """
        a6 OpZkPrecompile ... tag -- valid
        d4 OpChainblockSeqCommit block -- commitment
    """,
    # These fail when they run.
    "reserved": """
        50 OpReserved --
        62 OpVer --
        89 OpReserved1 --
        8a OpReserved2 --
    """,
    "invalid": """
        fa OpSmallInteger --
        fb OpPubKeys --
        fd OpPubKeyHash --
        fe OpPubKey --
        ff OpInvalidOpCode --
    """,
    # These fail even in a branch that is not taken.
    "illegal": """
        65 OpVerIf --
        66 OpVerNotIf --
    """,
    "disabled": """
        80 OpLeft --
        81 OpRight --
        8d Op2Mul --
        8e Op2Div --
        98 OpLShift --
        99 OpRShift --
    """,
}


def _table() -> tuple[Opcode, ...]:
    table = [Opcode(code, f"OpUnknown{code}", "invalid") for code in range(256)]
    pushes = {0: "Op0"} | {size: f"OpData{size}" for size in range(1, 76)}
    for code, name in (pushes | {0x50 + n: f"Op{n}" for n in range(1, 17)}).items():
        table[code] = Opcode(code, name, "push", (), ("item",))
    for family, rows in _FAMILIES.items():
        for row in rows.strip().splitlines():
            (digits, name, *takes), gives = (side.split() for side in row.split("--"))
            code = int(digits, 16)
            table[code] = Opcode(code, name, family, tuple(takes), tuple(gives))
    return tuple(table)


OPCODES = _table()
CODES = {opcode.name: opcode.code for opcode in OPCODES} | {"OpFalse": 0x00, "OpTrue": 0x51}
