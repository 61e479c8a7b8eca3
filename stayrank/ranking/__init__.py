"""What the commands and Python read from a release: rankings, live offers and explanations."""
