"""ND4J's encodings of the elementwise ops."""
