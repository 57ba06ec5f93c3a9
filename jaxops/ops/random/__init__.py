"""Random draws. Each takes a JAX key first, and gives the stream of `jax.random`.

That holds at ordinary parameters. Where JAX's sampler is biased, the draws are made another way.
"""
