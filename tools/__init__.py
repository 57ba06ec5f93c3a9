"""Generators of the exports and pages, and recorders of other libraries."""
