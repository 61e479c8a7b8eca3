"""The HTTP service that ranks live offers."""
