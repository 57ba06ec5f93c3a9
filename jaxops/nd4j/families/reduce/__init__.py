"""ND4J's encodings of the reductions."""
