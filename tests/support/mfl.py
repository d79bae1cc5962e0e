"""Small simulated flux-leakage data sets and models."""
