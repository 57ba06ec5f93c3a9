"""Recording what ND4J and TensorFlow answer, into tests/recorded. See docs/evidence.md."""
