"""The one table of opcodes, which every other part reads."""

from typing import NamedTuple


class Opcode(NamedTuple):
    """An opcode and its stack picture, top last. `...` stands for a varying number of items.

    `yields` is what it computes: a `flag`, an `unsigned` or `signed` number in its shortest
    encoding, a `slice` between its last two operands, or `bytes`, which may have a fixed `width`.
    """

    code: int
    name: str
    family: str
    takes: tuple[str, ...] = ()
    gives: tuple[str, ...] = ()
    yields: str | None = None
    width: int | None = None

    @property
    def picture(self) -> str:
        return " ".join((*self.takes, "--", *self.gives))


# A row is: code, name, operands -- results : what it yields, or how many bytes.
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
        74 OpDepth -- depth : unsigned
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
        7e OpCat left right -- joined : bytes
        7f OpSubstr item start end -- part : slice
        82 OpSize item -- item size : unsigned
        83 OpInvert item -- inverted : bytes
        84 OpAnd a b -- result : bytes
        85 OpOr a b -- result : bytes
        86 OpXor a b -- result : bytes
        87 OpEqual a b -- equal : flag
        88 OpEqualVerify a b --
        cd OpNum2Bin number size -- bytes : bytes
        ce OpBin2Num bytes -- number : signed
    """,
    "arithmetic": """
        8b Op1Add a -- result : signed
        8c Op1Sub a -- result : signed
        8f OpNegate a -- result : signed
        90 OpAbs a -- result : unsigned
        91 OpNot a -- result : flag
        92 Op0NotEqual a -- result : flag
        93 OpAdd a b -- result : signed
        94 OpSub a b -- result : signed
        95 OpMul a b -- result : signed
        96 OpDiv a b -- result : signed
        97 OpMod a b -- result : signed
        9a OpBoolAnd a b -- result : flag
        9b OpBoolOr a b -- result : flag
        9c OpNumEqual a b -- result : flag
        9d OpNumEqualVerify a b --
        9e OpNumNotEqual a b -- result : flag
        9f OpLessThan a b -- result : flag
        a0 OpGreaterThan a b -- result : flag
        a1 OpLessThanOrEqual a b -- result : flag
        a2 OpGreaterThanOrEqual a b -- result : flag
        a3 OpMin a b -- result : signed
        a4 OpMax a b -- result : signed
        a5 OpWithin a low high -- result : flag
    """,
    "hash": """
        a7 OpBlake2bWithKey data key -- digest : 32
        a8 OpSHA256 data -- digest : 32
        aa OpBlake2b data -- digest : 32
        d9 OpBlake3 data -- digest : 32
        da OpBlake3WithKey data key -- digest : 32
    """,
    "signature": """
        a9 OpCheckMultiSigECDSA ... count -- valid : flag
        ab OpCheckSigECDSA signature key -- valid : flag
        ac OpCheckSig signature key -- valid : flag
        ad OpCheckSigVerify signature key --
        ae OpCheckMultiSig ... count -- valid : flag
        af OpCheckMultiSigVerify ... count --
        d7 OpCheckSigFromStack signature digest key -- valid : flag
        d8 OpCheckSigFromStackECDSA signature digest key -- valid : flag
    """,
    "lock": """
        b0 OpCheckLockTimeVerify time --
        b1 OpCheckSequenceVerify age --
    """,
    "introspection": """
        b2 OpTxVersion -- version : unsigned
        b3 OpTxInputCount -- count : unsigned
        b4 OpTxOutputCount -- count : unsigned
        b5 OpTxLockTime -- time : signed
        b6 OpTxSubnetId -- lane : 20
        b7 OpTxGas -- gas : signed
        b8 OpTxPayloadSubstr start end -- part : slice
        b9 OpTxInputIndex -- input : unsigned
        ba OpOutpointTxId input -- id : 32
        bb OpOutpointIndex input -- index : unsigned
        bc OpTxInputScriptSigSubstr input start end -- part : slice
        bd OpTxInputSeq input -- sequence : 8
        be OpTxInputAmount input -- amount : unsigned
        bf OpTxInputSpk input -- script : bytes
        c0 OpTxInputDaaScore input -- score : signed
        c1 OpTxInputIsCoinbase input -- coinbase : flag
        c2 OpTxOutputAmount output -- amount : unsigned
        c3 OpTxOutputSpk output -- script : bytes
        c4 OpTxPayloadLen -- size : unsigned
        c5 OpTxInputSpkLen input -- size : unsigned
        c6 OpTxInputSpkSubstr input start end -- part : slice
        c7 OpTxOutputSpkLen output -- size : unsigned
        c8 OpTxOutputSpkSubstr output start end -- part : slice
        c9 OpTxInputScriptSigLen input -- size : unsigned
    """,
    "covenant": """
        cb OpAuthOutputCount input -- count : unsigned
        cc OpAuthOutputIdx input nth -- output : unsigned
        cf OpInputCovenantId input -- id : 32
        d0 OpCovInputCount id -- count : unsigned
        d1 OpCovInputIdx id nth -- input : unsigned
        d2 OpCovOutputCount id -- count : unsigned
        d3 OpCovOutputIdx id nth -- output : unsigned
        d5 OpOutputCovenantId output -- id : 32
        d6 OpOutputAuthorizingInput output -- input : signed
    """,
    "oracle": """
        a6 OpZkPrecompile ... tag -- valid : flag
        d4 OpChainblockSeqCommit block -- commitment : 32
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
            picture, _, kind = row.partition(" : ")
            (digits, name, *takes), gives = (side.split() for side in picture.split("--"))
            yields, width = ("bytes", int(kind)) if kind.isdigit() else (kind or None, None)
            code = int(digits, 16)
            table[code] = Opcode(code, name, family, tuple(takes), tuple(gives), yields, width)
    return tuple(table)


OPCODES = _table()
CODES = {opcode.name: opcode.code for opcode in OPCODES} | {"OpFalse": 0x00, "OpTrue": 0x51}
