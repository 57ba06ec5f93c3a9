"""ND4J's encodings of the network ops."""
