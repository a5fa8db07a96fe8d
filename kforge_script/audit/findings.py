"""The rules: what each finding says, and how it is usually fixed."""

from collections.abc import Iterator

from kforge_script.audit.amounts import pinned_outputs
from kforge_script.audit.guards import Guards
from kforge_script.audit.payments import Payment, is_whole
from kforge_script.audit.relaying import refusals
from kforge_script.audit.report import Finding
from kforge_script.audit.signs import signed_comparisons
from kforge_script.audit.splices import loose_splices
from kforge_script.paths import Path
from kforge_script.paths.ending import Index
from kforge_script.paths.layouts import Layout
from kforge_script.paths.walk import DeadEnd
from kforge_script.paths.wording import Wording
from kforge_script.rules.relay import MAX_STANDARD_SIG_OPS, count_sig_ops


def path_findings(guards: Guards, words: Wording, shared: list[Payment]) -> Iterator[Finding]:
    yield from (_shared_output(guards, words, each) for each in shared)
    if not guards.outputs_signed:
        yield from _free_destinations(guards, words)
        yield from _free_amounts(guards, words)
    for part, offset in loose_splices(guards):
        yield Finding(
            "unchecked-splice",
            f"{words.phrase(part)} becomes part of an output's script, and its width is not "
            "fixed; extra bytes would run as opcodes in the successor",
            "check the width first, as in `OpSize 32 OpEqualVerify`, or set it with OpNum2Bin",
            offset,
        )
    for operand, offset in signed_comparisons(guards.ending):
        yield Finding(
            "signed-bytes",
            f"{words.phrase(operand)} is compared as a number, and its sign is a bit of a hash; "
            "half of all values are negative, which skews the odds",
            "append a zero byte to the hash bytes first: `0x00 OpCat`",
            offset,
        )
    for demand, fix, culprit in refusals(guards.ending):
        message = f"nodes would not relay the spend: the path demands {demand}"
        yield Finding("non-standard", message, fix, guards.ending.offset(culprit))


def _free_destinations(guards: Guards, words: Wording) -> Iterator[Finding]:
    if not guards.payments and guards.admits_strangers:
        yield Finding(
            "anyone-can-spend",
            "the path needs no secret and no signature by a key that the script sets, and fixes "
            "no output's script; anyone can take the coin",
            "require a signature, or fix the script and the amount of an output",
            max(guards.ending.state.turns, default=0),
        )
    for payment in guards.payments:
        if not is_whole(guards.ending, guards.fixed, payment) and guards.admits_strangers:
            yield Finding(
                "anyone-can-spend",
                f"only a part of the script of {_output(words, payment)} is fixed; with another "
                "version or other opcodes, a miner can make it one that anyone can spend",
                "compare the whole of OpTxOutputSpk, with its two version bytes",
                guards.ending.offset(payment.read),
            )


def _free_amounts(guards: Guards, words: Wording) -> Iterator[Finding]:
    pinned = pinned_outputs(guards) if guards.payments else set[Index]()
    for payment in guards.payments:
        if payment.output not in pinned:
            yield Finding(
                "unpinned-amount",
                f"the script of {_output(words, payment)} is fixed, but the spender can lower its "
                "amount and keep the difference, or burn it as a fee",
                "demand at least a constant, or this input's amount less a small fee",
                guards.ending.offset(payment.read),
            )


def _shared_output(guards: Guards, words: Wording, payment: Payment) -> Finding:
    return Finding(
        "double-satisfaction",
        f"two coins in one transaction can both count {_output(words, payment)} as their "
        "payment, and the spender keeps the second",
        "have every path use the output at OpTxInputIndex, or every path one from "
        "OpAuthOutputIdx; or require one input",
        guards.ending.offset(payment.read),
    )


def _output(words: Wording, payment: Payment) -> str:
    read = payment.read
    return words.output((read.args[0] if read.op == "OpSubstr" else read).args[0])


def too_heavy(path: Path) -> Iterator[Finding]:
    if excess := path.least.excess:
        message = f"the spend is too heavy to relay or mine: it needs {excess}"
        yield Finding("non-standard", message, "do less in one spend, or shorten the script", 0)


def too_many_checks(script: bytes) -> Iterator[Finding]:
    if (count := count_sig_ops(script)) > MAX_STANDARD_SIG_OPS:
        yield Finding(
            "non-standard",
            f"nodes would relay no spend: the script has {count} signature checks, counting "
            f"branches not taken, and the limit is {MAX_STANDARD_SIG_OPS}",
            "share one check between branches, and push a multisig's key count just before it",
            0,
        )


def unspendable(dead_end: DeadEnd) -> Finding:
    message = f"no path can succeed, so a coin paid here is lost: {dead_end.reason}"
    return Finding(
        "unspendable", message, "do not fund it; mend that step", max(0, dead_end.offset)
    )


def undeclared(path: Path) -> Finding:
    return Finding(
        "undeclared-path",
        f"the witness {path} can spend, and fits no declared branch",
        "declare the branch, or close the path",
        max(path.turns, default=0),
    )


def dead_branch(layout: Layout) -> Finding:
    message = f"branch {layout} is declared, and no spend can take it"
    return Finding(
        "dead-branch", message, "mend its code or its values, or remove it", place=layout.place
    )
