"""Write the network as an ONNX file."""

import copy
import io
import warnings
from pathlib import Path

import torch

from .kinds import FLAGS
from .model import Network, Prediction

OPSET = 17


def export(network: Network, path: Path) -> None:
    network = copy.deepcopy(network).eval().to(memory_format=torch.contiguous_format)
    axes = {name: {0: "batch", 2: f"{name}_height", 3: f"{name}_width"} for name in ("image", *Prediction._fields)}
    axes["image"][1], axes["flags"] = "channels", {0: "batch"}
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            network,
            (torch.zeros(1, 3, 32, 32), torch.zeros(1, FLAGS)),
            file,
            input_names=["image", "flags"],
            output_names=list(Prediction._fields),
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,  # the newer exporter needs onnxscript, and stores source paths in the file
        )
    draft = path.with_suffix(".partial")
    draft.write_bytes(file.getvalue())
    draft.replace(path)
