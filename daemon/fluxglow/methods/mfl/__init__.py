"""Magnetic flux leakage: from a field map to sized indications, with no I/O."""
