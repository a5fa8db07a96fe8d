"""Checks, inspections, traces and audits as text, and the Python calls that give them."""
