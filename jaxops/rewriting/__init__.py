"""`accelerate`: the walk over a jaxpr, and the table of rewrites."""
