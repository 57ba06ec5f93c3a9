"""What an op is. Nothing here knows any particular op."""
