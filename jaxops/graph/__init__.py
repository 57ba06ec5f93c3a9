"""Graphs of named nodes in no particular file format, and their evaluation as pure functions."""
