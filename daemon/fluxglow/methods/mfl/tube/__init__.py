"""Whole tubes: landmarks as witnesses, and flaws of every kind placed and sized."""
