"""Reductions, running totals and selection."""
