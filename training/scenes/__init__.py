"""Random images of each kind, with their true labels."""
