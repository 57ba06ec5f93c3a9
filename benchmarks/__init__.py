"""Speed and memory beside plain JAX and NumPy. Run `python -m benchmarks`."""
