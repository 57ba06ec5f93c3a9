"""Ops that make new arrays."""
