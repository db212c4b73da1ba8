"""Trains the network that supplies the presets' relief and foreground. See README.md."""
