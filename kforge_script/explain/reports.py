"""A check's failures, led by what their template or contract calls them."""

from dataclasses import replace

from kforge_script.engine import Oracle
from kforge_script.explain.catalog import Catalog
from kforge_script.explain.tracing import trace_input
from kforge_script.rules import Problem, Report
from kforge_script.spans import one_line
from kforge_script.template.failures import failing


def explained(report: Report, catalog: Catalog, oracle: Oracle) -> Report:
    problems = (_explained(problem, report, catalog, oracle) for problem in report.problems)
    return replace(report, problems=tuple(problems))


def _explained(problem: Problem, report: Report, catalog: Catalog, oracle: Oracle) -> Problem:
    if problem.input is None or not report.inputs:
        return problem
    run = report.inputs[problem.input].run
    identity = catalog.identify(run.script) if run and run.error == problem.rule else None
    if identity is None or not (identity.program or identity.contract):
        return problem
    trace = trace_input(report.transaction, problem.input, catalog, oracle)
    lead = f"{identity.name} {' or '.join(trace.anatomy.branches)}".rstrip()
    if failure := trace.failure:
        if failure.relation:
            lead += f", where {failure.comparison}"
        if failure.requirement:
            lead = f"{failing(failure.requirement)}, in {lead}"
    return problem._replace(message=f"{one_line(lead)}: {problem.message}")
