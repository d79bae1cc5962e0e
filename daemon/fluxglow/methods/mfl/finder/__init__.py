"""Finding flaws against a structured background, with a classifier that was shown where they lie."""
