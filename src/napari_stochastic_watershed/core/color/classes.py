"""Color classes as a part of a recipe."""

from typing import Literal, Self

import numpy as np

from ..context import Context, Source
from ..feedback import InputError
from ..settings import Count, setting
from ..sources import KEPT_SOURCES
from ..tiles.fields import Box, Field, MappedField, UserField, whole
from ..tiles.grid import Array
from ..tiles.lazy import LazyArray
from .result import ColorSegmentation
from .segment import ColorImage
from .settings import ColorSettings


class _Channels(LazyArray):
    """The image with its channels first, unread until it is known to fit."""

    def __init__(self, context: Context) -> None:
        self.fields, self.dtype = context.channels, context.channels[0].dtype
        self.shape = self.chunks = (len(self.fields), *context.grid.shape)

    def read(self, box: Box) -> Array:
        return np.array([field.read(whole(field.extent)) for field in self.fields]).reshape(self.shape)[box]


class ColorClasses(ColorSettings):
    mask: Source | None = setting(None, "Mask", "Only these pixels get a class.", unset="the whole image")
    markers: Source | None = setting(None, "Markers", "Points or scribbles whose label is their class.")

    def classes_only(self) -> "ColorClasses":
        return ColorClasses(**{name: getattr(self, name) for name in ColorClasses.model_fields})

    def classify(self, context: Context) -> ColorSegmentation:
        def read() -> ColorImage:
            mask = self.mask and self.mask.field(context)
            return ColorImage(_Channels(context), 0, context.grid.spacing, mask, has_alpha=False)

        def compute() -> ColorSegmentation:
            self.check_markers(self.markers)
            image = read() if self.markers is None else context.cache.get("color images", (self.mask,), read)
            return image.segment(self, self.markers and self.markers.as_markers(context))

        return context.cache.get("sources", (self.classes_only(),), compute, keep=KEPT_SOURCES)

    def resolve(self, context: Context) -> Self:
        found = self.classes if self.classes != "auto" else max(self.classify(context).found, 2)
        return self.replace(classes=found, mask=self.mask and self.mask.resolve(context))


class ColorClass(ColorClasses, Source):
    """One class of the color segmentation, counted from 1, the darkest."""

    kind: Literal["color-class"] = "color-class"
    title = "A color class"
    is_foreground = True

    index: Count = setting(1, "Class to take", "Counted from 1, the darkest.")

    def field(self, context: Context) -> Field:
        result, index = self.classify(context), self.index
        if index > (count := max(result.classes, 0 if self.classes == "auto" else self.classes)):
            raise InputError(f"There is no color class {index} among {count}. They count from 1, the darkest.")
        return MappedField(lambda classes: classes == index, UserField(result.labels, context.grid), dtype=bool)
