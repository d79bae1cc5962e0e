"""The station as a Sparkplug B edge node."""
