"""Recipes, and the rules that turn indications into a verdict."""
