"""Train the presets' network from scratch: python -m training DATA --output FILE."""

import argparse
from pathlib import Path

from .export import export
from .train import train

STEPS = 94_000


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with training_cc0/images and training_cc0/truth")
    parser.add_argument("--output", type=Path, required=True, help="the ONNX file; rewritten as training goes")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    folder = options.data / "training_cc0"
    if not (folder / "images").is_dir():
        parser.error(f"{folder / 'images'} is not a folder.")
    network = train(folder, options.steps, options.seed, lambda network: export(network, options.output))
    export(network, options.output)


if __name__ == "__main__":
    main()
