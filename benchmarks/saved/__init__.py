"""Models that are loaded from files: beside the same in jaxops, and beside their owners."""
