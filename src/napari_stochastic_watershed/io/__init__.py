"""Images, markers and tables on disk. Each format's library is imported when a file first needs it."""

from ..core.lazy import LazyArray
from .atomic import atomic
from .images import is_zarr, list_images, read_image, stem
from .markers import Markers, Points, find_markers, read_markers
from .outputs import read_provenance, write_labels, write_strength
from .record import Frame, Image
from .reports import overlay, write_overlay, write_table

__all__ = [
    "Frame",
    "Image",
    "LazyArray",
    "Markers",
    "Points",
    "atomic",
    "find_markers",
    "is_zarr",
    "list_images",
    "overlay",
    "read_image",
    "read_markers",
    "read_provenance",
    "stem",
    "write_labels",
    "write_overlay",
    "write_strength",
    "write_table",
]
