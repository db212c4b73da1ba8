"""Each `Measurement` in this folder adds its columns to the table of objects."""

from ..settings import import_members

import_members(__name__, __path__)
