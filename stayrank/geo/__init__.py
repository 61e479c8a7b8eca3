"""Location features from geotags and votes."""
