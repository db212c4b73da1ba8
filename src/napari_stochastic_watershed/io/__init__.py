"""Images, markers and tables on disk. Heavy libraries are imported when a file first needs them."""

from .atomic import atomic as atomic
from .atomic import scratch_folder as scratch_folder
from .images import list_images as list_images
from .images import read_image as read_image
from .images import stem as stem
from .markers import find_markers as find_markers
from .markers import read_markers as read_markers
from .outputs import output_file as output_file
from .outputs import read_provenance as read_provenance
from .outputs import write_labels as write_labels
from .outputs import write_strength as write_strength
from .overlays import write_overlay as write_overlay
from .record import Image as Image
from .table_writer import write_table as write_table
from .zarr_folders import is_zarr as is_zarr
