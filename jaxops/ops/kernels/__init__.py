"""Formulations too long to stand beside their op, in plain `jnp` and `lax`."""
