"""Arrays in, arrays out: no napari, Qt or files."""
