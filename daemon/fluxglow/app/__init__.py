"""The top layer: the configuration, the wiring of a station, and the commands."""
