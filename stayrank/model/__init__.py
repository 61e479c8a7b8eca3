"""The one model behind every ranking, and the one function that scores offers with it."""
