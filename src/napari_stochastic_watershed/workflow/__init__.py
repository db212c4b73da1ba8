"""Recipes, and the loops that run them over time points and files."""
