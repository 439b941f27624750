"""ResNet-18's weights across three seeds: python -m benchmarks.pdiff.picture OUT.png"""

import sys

import torch

from benchmarks.pdiff.bases import SEEDS, base, record
from warpaint import pdiff
from warpaint.evaluate.report import new_figure


def main(path: str) -> None:
    figure = new_figure(9, 4.6)
    for seed, row in zip(SEEDS, figure.subplots(3, 4), strict=True):
        state = base("resnet18", "fashion", seed).state_dict()
        recorder, _ = record("resnet18", "fashion", "norm:last2", seed, tested=1)
        gain = recorder.names[-2]
        originals = torch.stack([recorder[step][gain] for step in range(0, 200, 10)])
        samples = torch.stack([s[gain] for s in pdiff.fit(recorder).sample(20, temperature=1)])
        panels = {
            "second convolution": state["4.body.0.weight"].flatten(1),
            "classifier": state["21.weight"],
            "last norm's gain:\n20 checkpoints": originals,
            "last norm's gain:\n20 samples, temperature 1": samples,
        }
        for axes, (title, values) in zip(row, panels.items(), strict=True):
            limit = (originals if values is samples else values).abs().max().item()
            axes.imshow(
                values, "RdBu_r", aspect="auto", interpolation="nearest", vmin=-limit, vmax=limit
            )
            axes.set(xticks=[], yticks=[])
            axes.set_title(title if seed == SEEDS[0] else "", fontsize=10)
        row[0].set_ylabel(f"seed {seed}")
    figure.savefig(path, dpi=80)


if __name__ == "__main__":
    main(sys.argv[1])
