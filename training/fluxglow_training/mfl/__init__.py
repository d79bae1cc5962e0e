"""Training and measuring flux-leakage sizing models."""
