"""What `kforge dice probe` measured, as tables and as JSON."""

from typing import Any, NamedTuple

from kforge_script.cli.dice.showing import say_wrapped
from kforge_script.cli.output import say, table
from kforge_script.dice import Terms
from kforge_script.dice.guards import MAX_OVERSHOOT_PPM
from kforge_script.dice.pricing import RIVALS, Dominance
from kforge_script.dice.probe import Fault, Rates, Trial
from kforge_script.dice.probe.faults import Evidence
from kforge_script.spans import Span
from kforge_script.tx import format_kas


class Findings(NamedTuple):
    rates: list[Rates]
    trial: Trial
    faults: list[Fault]

    @property
    def odds(self) -> list[Terms]:
        """The stake has no bearing on the odds."""
        return list({each.terms.multiplier: each.terms for each in self.rates}.values())

    @property
    def passed(self) -> bool:
        """A room that the guards refuse is no failure: they are there to refuse it."""
        return self.trial.passed and all(f.working.holds and f.stopped.holds for f in self.faults)


def findings_record(findings: Findings) -> dict[str, Any]:
    return {
        "passed": findings.passed,
        "odds": [_odds_record(terms) for terms in findings.odds],
        "dominance": [_rates_record(rates) for rates in findings.rates],
        "weakSeeds": _trial_record(findings.trial),
        "faults": [
            {"name": name, "working": _evidence(working), "stopped": _evidence(stopped)}
            for name, _, working, stopped in findings.faults
        ],
    }


def _odds_record(terms: Terms) -> dict[str, Any]:
    return {
        "multiplier": str(terms.multiplier),
        "edgeBps": terms.edge_bps,
        "threshold": terms.threshold,
        "winChance": float(terms.win_chance),
        "winChanceExact": str(terms.win_chance),
        "realisedEdge": float(terms.realised_edge),
        "overshootPpm": float(terms.overshoot_ppm),
    }


def _rates_record(rates: Rates) -> dict[str, Any]:
    spends = [
        {
            "branch": branch,
            "timeout": RIVALS[branch],
            "honestRate": float(pair.honest_rate),
            "timeoutRate": float(pair.timeout_rate),
            "margin": float(pair.margin),
        }
        for branch, pair in rates.spends.items()
    ]
    room = {"stake": rates.terms.stake, "multiplier": str(rates.terms.multiplier)}
    return room | {"spends": spends, "refusal": rates.refusal}


def _trial_record(trial: Trial) -> dict[str, Any]:
    weak = [
        {
            "name": sample.name,
            "recovered": bool(sample.guess),
            "family": sample.guess.family if sample.guess else None,
            "refused": sample.refused,
        }
        for sample in trial.weak
    ]
    good = {"count": len(trial.good), "recovered": trial.good_recovered}
    return {"guesses": trial.tried, "weak": weak, "good": good}


def _evidence(evidence: Evidence) -> dict[str, Any]:
    return {"holds": evidence.holds, "account": evidence.account, **evidence.figures}


def show_findings(findings: Findings) -> None:
    _show_odds(findings.odds)
    _show_rates(findings.rates)
    _show_trial(findings.trial)
    for fault in findings.faults:
        say("\n", (f"Fault: {fault.title}", "bold cyan"))
        for label, evidence in (("Working", fault.working), ("Stopped", fault.stopped)):
            label = label if evidence.holds else f"NOT {label.upper()}"
            say_wrapped(f"{label}. {evidence.account}", indent="  ")
    say("\n", ("passed", "bold green") if findings.passed else ("failed", "bold red"))


def _show_odds(odds: list[Terms]) -> None:
    say((f"Odds, at a stated edge of {odds[0].edge_bps} bps", "bold cyan"))
    rows: list[list[Span]] = [
        [
            f"{terms.multiplier}×",
            f"{terms.threshold:,}",
            str(terms.win_chance),
            f"{float(terms.win_chance):.4%}",
            f"{float(terms.realised_edge):.4%}",
            f"{float(terms.overshoot_ppm):,.1f}",
            ("refused" if terms.overshoot_ppm >= MAX_OVERSHOOT_PPM else "", "yellow"),
        ]
        for terms in odds
    ]
    header = ("multiplier", "threshold", "exact chance", "chance", "edge", "overshoot, ppm", "")
    table(header, rows, ">>>>>><")


def _cells(pairs: list[Dominance]) -> list[Span]:
    if not pairs:
        return ["-"] * 3
    worst = min(pairs, key=lambda pair: pair.margin)
    margin = (f"{float(worst.margin):.3f}×", "" if worst.margin > 1 else "red")
    return [f"{float(worst.honest_rate):.1f}", f"{float(worst.timeout_rate):.1f}", margin]


def _show_rates(measured: list[Rates]) -> None:
    say("\n", ("Fee rates of each honest spend and its timeout, in sompi a gram", "bold cyan"))
    rows: list[list[Span]] = []
    notes: dict[str, int] = {}
    for terms, spends, refusal in measured:
        reveal, settle = (
            _cells([pair for branch, pair in spends.items() if branch.startswith(side)])
            for side in ("PLAYER", "HOUSE")
        )
        note = f"refused ({notes.setdefault(refusal, len(notes) + 1)})" if refusal else ""
        room = (format_kas(terms.stake), f"{terms.multiplier}×")
        rows.append([*room, *reveal, *settle, (note, "yellow")])
    header = ("stake", "pays", "reveal", "timeout", "margin", "settle", "timeout", "margin", "")
    table(header, rows, ">>>>>>>><")
    for refusal, number in notes.items():
        say_wrapped(f"({number}) {refusal}")


def _show_trial(trial: Trial) -> None:
    say("\n", (f"{sum(trial.tried.values()):,} guesses against commitments", "bold cyan"))
    rows: list[list[Span]] = [
        [
            sample.name,
            sample.guess.family if sample.guess else ("NOT RECOVERED", "red"),
            "refuses" if sample.refused else "cannot tell",
        ]
        for sample in trial.weak
    ]
    table(("weak seed", "recovered among", "from_entropy"), rows, "<<<")
    say(f"Of {len(trial.good):,} seeds from the system, {trial.good_recovered} were recovered.")
