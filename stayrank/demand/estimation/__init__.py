"""Estimating price and tastes from a panel of hotel-weeks."""
