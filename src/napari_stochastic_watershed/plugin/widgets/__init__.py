"""The docks that napari.yaml names."""
