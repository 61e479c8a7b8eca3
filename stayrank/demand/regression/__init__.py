"""Linear, Poisson and multinomial regressions on arrays."""
