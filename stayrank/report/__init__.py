"""The report: one HTML file, made from the lake's tables, that needs no network."""
