"""Small simulated penetrant data sets and models."""
