"""Ops that move elements or axes, and questions about shapes."""
