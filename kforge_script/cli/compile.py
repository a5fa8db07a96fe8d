"""`kforge compile`: a template's script and address, what each branch costs, and its audit."""

from typing import Annotated, Any

from cyclopts import Parameter

from kforge_script.audit import Audit, audit
from kforge_script.cli.audit import status_of
from kforge_script.cli.options import File, Json
from kforge_script.cli.output import emit, say, say_lines
from kforge_script.cli.template_values import Values, compile_typed, show_amounts
from kforge_script.covenant import BranchCost, Covenant
from kforge_script.covenant.costs import costs_from, refuse_heavy
from kforge_script.explain.audit_text import cost_lines, finding_lines
from kforge_script.frontends import source_of

Network = Annotated[
    str | None,
    Parameter(help="mainnet, testnet-10, simnet or devnet; else that of an address, or simnet."),
]


def compile_template(
    template: File, /, *values: Values, network: Network = None, json: Json = False
) -> int:
    """Compile a template: its script, its address, each branch's witness and cost, and its audit.

    A branch that is too heavy to mine is refused, and no address is shown. If the audit is
    incomplete, no costs are given and such a branch may be missed.
    """
    covenant = Covenant(*compile_typed(source_of(template), values, network))
    result = audit(covenant.contract)
    refuse_heavy(result.paths)
    # A path that was never reached may be cheaper or dearer than any that was.
    costs = costs_from(covenant.contract, result.paths) if result.has_all_paths else []
    if json:
        emit(_record(covenant, costs, result))
    else:
        _show(covenant, costs)
        say_lines(finding_lines(result))
    return status_of(result)


def _record(covenant: Covenant, costs: list[BranchCost], result: Audit) -> dict[str, Any]:
    return {
        "template": covenant.contract.name,
        "network": covenant.network,
        "script": covenant.script.hex(),
        "size": len(covenant.script),
        "address": str(covenant.address),
        "branches": [_branch_record(each) for each in costs],
    } | result.to_dict()


def _branch_record(cost: BranchCost) -> dict[str, Any]:
    witness = [
        {
            "name": each.name,
            "type": each.type.name,
            "size": each.type.size,
            "hex": None if each.constant is None else each.constant.hex(),
        }
        for each in cost.branch.witness
    ]
    most = cost.most.to_dict() if cost.most else None
    return {"name": cost.branch.name, "witness": witness, **cost.least.to_dict(), "most": most}


def _show(covenant: Covenant, costs: list[BranchCost]) -> None:
    say((covenant.contract.name, "bold"), f", {len(covenant.script):,} bytes")
    say(f"script   {covenant.script.hex()}")
    say(f"address  {covenant.address}")
    show_amounts(covenant.contract)
    say_lines(cost_lines(costs))
    contract = covenant.contract
    if closed := {b.name for b in contract.source.branches} - {b.name for b in contract.branches}:
        say(f"closed with these values: {', '.join(sorted(closed))}")
