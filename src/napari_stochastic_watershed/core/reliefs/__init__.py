"""A relief is high on contours. Each `Relief` in this folder is one that a recipe can name."""

from ..settings import import_members

import_members(__name__, __path__)
