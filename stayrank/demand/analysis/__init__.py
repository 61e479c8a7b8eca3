"""What a fitted model implies: diagnostics, substitution and what-ifs."""
