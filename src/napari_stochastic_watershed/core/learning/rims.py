"""Taking the glow off nuclei in a clean, sharp stack. The network outlines it, as people do, which inflates volumes."""

import numpy as np

from ..filters.dilation import over_boxes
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
#: It also fades out as less of the foreground is brighter than the first share: a blurred rim has no one right place.
_PLATEAU, _BLURRED, _SHARP = 0.7, 0.22, 0.3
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

    def share(values: Array) -> Array:
        floor = over_boxes(np.minimum, values, reach)
        return (values - floor) / np.maximum(over_boxes(np.maximum, values, reach) - floor, 1e-6)

    shares = space.compute(share, smoothed, dtype=np.float32, halo=reach)
    sampled, inside = lattice(space, [shares, logits])
    plateau = float(np.mean(sampled[inside > 0] > _PLATEAU)) if (inside > 0).any() else 0.0
    outline = _OUTLINE * clearness * float(np.interp(plateau, (_BLURRED, _SHARP), (0, 1)))
    return space.compute(
        lambda own, shares: own - (_SLOPE * (outline - shares)).clip(0, _MOST), logits, shares, dtype=np.float32
    )
