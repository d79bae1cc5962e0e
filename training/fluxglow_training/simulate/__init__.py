"""Simulated plates and scans."""
