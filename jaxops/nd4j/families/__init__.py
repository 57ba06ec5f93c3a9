"""The library's translations, a module for each family of ops."""
