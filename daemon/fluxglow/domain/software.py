"""Which fluxglow this is."""

from importlib.metadata import version

SOFTWARE = version("fluxglow")
