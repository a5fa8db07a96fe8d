"""Measurements of the game's fairness. Every figure is computed when it is asked for."""
