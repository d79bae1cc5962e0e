"""From inspectors' decisions to data sets."""
