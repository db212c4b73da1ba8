"""From napari layers to arrays, and back: the only place that knows transforms, axes and pyramids."""
