"""The small network that supplies a relief and a foreground, and what is taught on top of it."""
