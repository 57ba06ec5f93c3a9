"""The ops, a package for each family."""
