"""Labelled images, as people bring them."""
