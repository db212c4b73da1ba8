"""Taking the glow off nuclei in a clean stack. The network outlines it, as people do, which inflates volumes."""

import numpy as np

from ..filters.dilation import box_maximum
from ..filters.gaussian import smooth_field
from ..filters.resampling import resized
from ..intensity.specimen import lattice
from ..tiles.fields import Field
from ..tiles.grid import Array
from ..tiles.space import Space

#: In diameters: the smoothing against noise, and how far the nearest peak and the nearest background may be.
_SMOOTHING, _REACH = 0.04, 0.35
#: The outline lies at this share of the way from that background to that peak.
_OUTLINE = 0.48
#: The median noise, on the scale of the image's range. Between these the trimming fades out: in noise, the network
#: knows better.
_CLEAN, _NOISY = 0.009, 0.016
#: As logits: what is taken off for each unit of that share, and at most. So only the rim can go.
_SLOPE, _MOST = 30.0, 3.5


def without_glow(space: Space, logits: Field, image: Field, size: float) -> Field:
    """The foreground's logits, lowered where the image is far dimmer than nearby."""
    image = space.keep(resized(image, space.grid.extent))
    smoothed = smooth_field(space, image, _SMOOTHING * size)
    noise = float(np.median(abs(np.subtract(*lattice(space, [image, smoothed])))))
    if (clearness := float(np.interp(noise, (_CLEAN, _NOISY), (1, 0)))) == 0:
        return logits
    reach = tuple(max(1, round(_REACH * size / step)) for step in space.grid.steps)

    def lower(own: Array, values: Array) -> Array:
        floor = -box_maximum(-values, reach)
        height = np.maximum(box_maximum(values, reach) - floor, 1e-6)
        return own - (_SLOPE * (_OUTLINE * clearness - (values - floor) / height)).clip(0, _MOST)

    return space.compute(lower, logits, smoothed, dtype=np.float32, halo=reach)
