"""Rankings and models in the lake: checking, publishing and looking them up."""
