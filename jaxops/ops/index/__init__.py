"""Ops that read or write at positions given as arrays."""
