"""From the results of a heat exchanger's tubes to its report, for `fluxglow bundle`."""
