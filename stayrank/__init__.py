"""Rank a city's hotels by the value they give travellers for their money."""
