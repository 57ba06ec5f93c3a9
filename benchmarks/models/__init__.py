"""Whole training steps, each written three times: in jaxops, in Flax and in PyTorch."""
