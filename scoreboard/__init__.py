"""Every detection and sizing figure, beside its peers: `make scoreboard`."""
