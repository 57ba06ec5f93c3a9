"""The rows for each family of ops."""
