"""Reading a survey's files into typed questions."""
