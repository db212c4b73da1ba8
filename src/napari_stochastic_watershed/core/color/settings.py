"""The options of the color segmentation."""

from typing import Annotated, Literal, Self

import pydantic
from pydantic import model_validator

from ..feedback import InputError
from ..settings import Amount, Auto, Count, Settings, Share, setting
from .planes import ColorSpace
from .seeds import MOST_CLASSES


class ColorSettings(Settings):
    classes: Annotated[Count, pydantic.Field(ge=2, le=MOST_CLASSES)] | Auto = setting(
        3, "Color classes", "The number of colors to tell apart. Leave it empty to have it estimated."
    )
    space: ColorSpace = setting(
        "rgb",
        "Color space",
        "Lab and stains need an RGB image.",
        choices={"rgb": "Channels as they are", "lab": "Lab", "hed": "Stains (HED)"},
    )
    method: Literal["robust", "paper"] = setting(
        "robust", "Method", "The printed method is for comparison.", choices={"paper": "As in the paper"}
    )
    alpha: Share | Literal["adaptive"] = setting(
        "adaptive", "Edge weight α", "How much edges count against color as the classes grow, from 0 to 1."
    )
    sigma: Amount | Auto = setting(
        "auto", "Smoothing", "The smoothing under which seeds are found. 0 keeps every detail.", unit="length"
    )
    marker_mode: Literal["add", "replace"] = setting(
        "add",
        "Classes grow from",
        "Whether the automatic seeds stay beside the markers.",
        choices={"add": "Seeds and markers", "replace": "Markers alone"},
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.classes == "auto" and self.method == "paper":
            raise InputError("The paper's method cannot choose a class count. Give it, or use the default.")
        return self

    def check_markers(self, markers: object) -> None:
        """Before the image is read."""
        if self.marker_mode == "replace" and markers is None:
            raise InputError(
                'marker_mode is "replace", but there are no markers. Give markers, or leave marker_mode out.'
            )
