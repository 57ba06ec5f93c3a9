"""Random draws. Each takes a JAX key first, and gives the stream of `jax.random`."""
