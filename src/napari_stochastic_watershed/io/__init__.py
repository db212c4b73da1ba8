"""Images, markers and tables on disk. Each format's library is imported when a file first needs it."""

from ..core.tiles.lazy import LazyArray
from .atomic import atomic, scratch_folder
from .images import is_zarr, list_images, read_image, stem
from .markers import find_markers, read_markers
from .outputs import output_file, read_provenance, write_labels, write_strength
from .record import Frame, Image
from .reports import overlay, write_overlay, write_table

__all__ = [
    "Frame",
    "Image",
    "LazyArray",
    "atomic",
    "find_markers",
    "is_zarr",
    "list_images",
    "output_file",
    "overlay",
    "read_image",
    "read_markers",
    "read_provenance",
    "scratch_folder",
    "stem",
    "write_labels",
    "write_overlay",
    "write_strength",
    "write_table",
]
