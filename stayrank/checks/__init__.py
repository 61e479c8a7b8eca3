"""Checking the evidence: profiles of each source by city and day, and what is found in them."""
