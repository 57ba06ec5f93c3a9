"""Other libraries, for the benchmark and for recording what they answer."""
