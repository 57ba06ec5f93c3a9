"""Elementwise arithmetic, functions, comparisons and casts."""
