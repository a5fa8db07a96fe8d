"""Measurements of the game's fairness. Every figure is computed when it is asked for."""

from kforge_script.dice.probe.dictionary import Clues, Search, search
from kforge_script.dice.probe.faults import Fault, demonstrate_faults
from kforge_script.dice.probe.rates import Rates, rates_of
from kforge_script.dice.probe.trial import Sample, Trial, try_dictionary

__all__ = [
    "Clues",
    "Fault",
    "Rates",
    "Sample",
    "Search",
    "Trial",
    "demonstrate_faults",
    "rates_of",
    "search",
    "try_dictionary",
]
