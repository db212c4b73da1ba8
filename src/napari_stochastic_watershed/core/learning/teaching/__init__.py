"""Retraining the shipped network's smaller layers on a user's labels, with NumPy alone."""
