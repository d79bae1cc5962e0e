"""The whole line, simulated."""
