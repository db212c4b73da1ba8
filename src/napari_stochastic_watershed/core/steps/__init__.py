"""Steps weigh a hierarchy's contours anew. Each `Step` in this folder is one that a recipe can name."""

from ..settings import import_members

import_members(__name__, __path__)
