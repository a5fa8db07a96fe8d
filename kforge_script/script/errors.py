"""A script's failure, under the node's name for it."""

from typing import Literal

from kforge_script.errors import RefusedError

# The variants of `TxScriptError`, in the node's crate kaspa-txscript-errors, that a run can give.
ErrorCode = Literal[
    "BlockNotSelected", "CleanStack", "CovenantsError", "EarlyReturn", "ElementTooBig",
    "EmptyStack", "ErrUnbalancedConditional", "EvalFalse", "ExceededCommittedScriptUnits",
    "InvalidIndex", "InvalidInputIndex", "InvalidLengthOfBlockHash", "InvalidOpcode",
    "InvalidOutputIndex", "InvalidPubKeyCount", "InvalidPubkey", "InvalidRange",
    "InvalidSigHashType", "InvalidSignature", "InvalidSignatureCount", "InvalidSource",
    "InvalidStackOperation", "InvalidState", "MalformedPush", "MalformedPushSize",
    "NotATransactionInput", "NotMinimalData", "NullFail", "NumberTooBig", "OpcodeDisabled",
    "OpcodeReserved", "OutOfBoundsSubstring", "PubKeyFormat", "ScriptSize", "Serialization",
    "SignatureScriptNotPushOnly", "StackSizeExceeded", "TooManyOperations", "UnsatisfiedLockTime",
    "VerifyError", "ZkIntegrity",
]  # fmt: skip


class ScriptError(RefusedError):
    def __init__(self, name: ErrorCode, message: str, offset: int | None = None) -> None:
        super().__init__(message)
        self.name: ErrorCode = name
        self.message = message
        self.offset = offset
