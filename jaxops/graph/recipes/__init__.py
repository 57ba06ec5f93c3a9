"""Compositions of ops that more than one format has a name for."""
