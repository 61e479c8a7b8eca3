"""What a fitted model implies: diagnostics and substitution."""
