"""Whole tubes: calibration on landmarks, and flaws of every kind placed and sized."""
