"""Ranking a market's hotels by the value they give for the price on offer."""
