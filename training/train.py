"""The loss and the training loop."""

import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader

from .batches import Batches
from .model import Network, Prediction
from .muon import Muon
from .targets import Target

KERNEL_RATE = 0.005  # for Muon
OTHER_RATE = 0.0012  # for Adam: biases, flags, and the first and last layers
WARM_UP = 100
REPORT_EVERY = 1000


def losses(prediction: Prediction, target: Tensor) -> dict[str, Tensor]:
    cross_entropy = functional.binary_cross_entropy_with_logits
    maps, sizes, weight = prediction.maps.float(), prediction.sizes.float(), target[:, Target.WEIGHT]
    inside = target[:, Target.FOREGROUND]
    depth_error = maps[:, Target.DEPTH].sigmoid() - target[:, Target.DEPTH]
    coarse = functional.avg_pool2d(
        torch.stack([target[:, Target.FIT], inside * target[:, Target.OCTAVES], inside], 1), 8
    )
    fit, octaves, share = coarse.unbind(1)
    size_error = functional.smooth_l1_loss(sizes[:, 1], octaves / share.clamp(min=1e-3), reduction="none", beta=0.3)
    return {
        "foreground": cross_entropy(maps[:, Target.FOREGROUND], inside, weight),
        "contour": cross_entropy(maps[:, Target.CONTOUR], target[:, Target.CONTOUR], weight),
        "depth": 6 * (weight * depth_error**2).mean(),
        "fit": 0.3 * cross_entropy(sizes[:, 0], fit),
        "size": 0.15 * (share * size_error).mean(),
    }


def train(folder: Path, steps: int, seed: int, checkpoint: Callable[[Network], None]) -> Network:
    """Train from scratch, and call `checkpoint` at every report."""
    torch.manual_seed(seed)
    torch.set_num_threads(1)  # the other core makes scenes
    torch.set_flush_denormal(True)
    network = Network().to(memory_format=torch.channels_last)
    hidden = (*network.stem[1:].parameters(), *network.down.parameters(), *network.up.parameters())
    kernels = {weights for weights in hidden if weights.ndim == 4}
    muon = Muon(weights for weights in hidden if weights in kernels)
    adam = torch.optim.Adam([w for w in network.parameters() if w not in kernels], betas=(0.9, 0.99), fused=True)
    batches = DataLoader(Batches(folder, seed), batch_size=None, num_workers=1, prefetch_factor=8)
    totals: dict[str, float] = {}
    start = time.monotonic()
    for step, (image, flags, target) in zip(range(1, steps + 1), batches, strict=False):
        with torch.autocast("cpu", torch.bfloat16):
            prediction = network(image, flags)
        terms = losses(prediction, target)
        network.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        if not torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite():
            print(f"step {step} is skipped: its gradient is not finite", flush=True)
            continue
        pace = min(step / WARM_UP, 1) * (1 - (step - 1) / steps)
        adam.param_groups[0]["lr"] = OTHER_RATE * pace
        adam.step()
        muon.step(KERNEL_RATE * pace)
        totals = {name: totals.get(name, 0) + term.item() for name, term in terms.items()}
        if step % REPORT_EVERY == 0:
            means = ", ".join(f"{name} {total / REPORT_EVERY:.4f}" for name, total in totals.items())
            print(f"step {step}, {(time.monotonic() - start) / 60:.1f} min: {means}", flush=True)
            totals = {}
            checkpoint(network)
    return network
