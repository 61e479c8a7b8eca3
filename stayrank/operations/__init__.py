"""Running in production: checks, publication, and the state of each market."""
