"""Work at a GPU's sizes: counted as XLA compiles it for an H100, or timed on a real device."""
