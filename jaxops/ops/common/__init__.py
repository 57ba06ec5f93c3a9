"""What several families share. There are no ops here."""
