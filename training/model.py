"""A small U-Net that works at half resolution and below."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .kinds import FLAGS, Kind

WIDTHS = (16, 32, 64, 128)  # at 1/2, 1/4, 1/8 and 1/16 of the resolution; multiples of 16 suit onnxruntime
FINE_FEATURES = 32
KNEE = 0.15  # above this share of the image's range, brightness counts by its square root
LEAST_DEVIATION = 0.02  # so that a flat ground is not amplified without limit


class Prediction(NamedTuple):
    maps: Tensor  # logits of foreground, contour and depth, at full resolution
    sizes: Tensor  # the logit of the fit, and the octaves, at 1/8
    fine_features: Tensor  # at 1/2
    coarse_features: Tensor  # at 1/4


def two_views(image: Tensor, dark: Tensor) -> tuple[Tensor, Tensor]:
    """The image with its highlights compressed, and that again relative to its local mean and deviation."""
    image = image / (image * image + KNEE**2).sqrt().sqrt()
    image = image * (1 - 2 * dark) + dark

    def local_mean(values: Tensor) -> Tensor:
        return functional.avg_pool2d(functional.avg_pool2d(values, 8), 3, 1, 1, count_include_pad=False)

    def enlarged(values: Tensor) -> Tensor:
        return functional.interpolate(values, scale_factor=8.0, mode="bilinear")

    mean = local_mean(image)
    deviation = ((local_mean(image * image) - mean * mean).relu() + LEAST_DEVIATION**2).sqrt()
    return 2 * image - 1, (image - enlarged(mean)) / enlarged(deviation)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = nn.Conv2d(width, width, 3, padding=1), nn.Conv2d(width, width, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        return (features + self.second(self.first(features).relu_())).relu_()


class Down(nn.Module):
    """Halve the resolution, and tell the next level the kind of image."""

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.halve, self.kind = nn.Conv2d(before, after, 2, 2), nn.Linear(FLAGS, after, bias=False)
        self.block = Residual(after)

    def forward(self, features: Tensor, flags: Tensor) -> Tensor:
        return self.block((self.halve(features) + self.kind(flags)[:, :, None, None]).relu_())


class Up(nn.Module):
    """Double the resolution, and join the features from the way down."""

    def __init__(self, before: int, skipped: int, after: int) -> None:
        super().__init__()
        self.narrow, self.mix = nn.Conv2d(before, skipped, 1), nn.Conv2d(skipped, after, 3, padding=1)
        self.refine = nn.Conv2d(after, after, 1)

    def forward(self, features: Tensor, skipped: Tensor) -> Tensor:
        joined = functional.interpolate(self.narrow(features), scale_factor=2.0) + skipped
        return self.refine(self.mix(joined).relu_()).relu_()


class Network(nn.Module):
    """Takes (n, 1 or 3, height, width) images whose sides are multiples of 16, and (n, FLAGS) flags."""

    dark: Tensor

    def __init__(self) -> None:
        super().__init__()
        half, quarter, eighth, sixteenth = WIDTHS
        self.stem = nn.Sequential(
            nn.Conv2d(6, half, 4, 2, 1), nn.ReLU(True), nn.Conv2d(half, half, 3, padding=1), nn.ReLU(True)
        )
        self.down = nn.ModuleList([Down(half, quarter), Down(quarter, eighth), Down(eighth, sixteenth)])
        self.up = nn.ModuleList([Up(sixteenth, eighth, eighth), Up(eighth, quarter, 48), Up(48, half, FINE_FEATURES)])
        self.maps, self.sizes = nn.Conv2d(FINE_FEATURES, 3 * 4, 1), nn.Conv2d(eighth, 2, 1)
        self.register_buffer("dark", torch.tensor([[float(kind.dark)] for kind in Kind] + [[0.0]]))
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d) and layer.bias is not None:
                nn.init.kaiming_uniform_(layer.weight, a=0.7)
                nn.init.zeros_(layer.bias)

    def forward(self, image: Tensor, flags: Tensor) -> Prediction:
        with torch.autocast("cpu", enabled=False):  # a variance needs all its digits
            views = two_views(image, (flags @ self.dark)[:, :, None, None])
        features = torch.cat([view.expand(-1, 3, -1, -1) for view in views], dim=1)
        if self.training:
            features = features.contiguous(memory_format=torch.channels_last)
        half = self.stem(features)
        quarter = self.down[0](half, flags)
        eighth = self.down[1](quarter, flags)
        coarsest = self.up[0](self.down[2](eighth, flags), eighth)
        coarse = self.up[1](coarsest, quarter)
        fine = self.up[2](coarse, half)
        return Prediction(functional.pixel_shuffle(self.maps(fine), 2), self.sizes(coarsest), fine, coarse)
