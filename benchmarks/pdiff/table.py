"""The paper's table, as means over three seeds: python -m benchmarks.pdiff.table"""

from statistics import mean

from benchmarks.pdiff.bases import SEEDS, percent, record, remembered
from benchmarks.tables import show
from warpaint import pdiff

ROWS = {
    "MLP-3, MNIST": ("mlp", "mnist", "all"),
    "ConvNet-3, MNIST": ("convnet", "mnist", "all"),
    "MLP-3": ("mlp", "fashion", "all"),
    "ConvNet-3": ("convnet", "fashion", "all"),
    "ResNet-18": ("resnet18", "fashion", "norm:last2"),
    "ViT": ("vit", "fashion", "norm:last2"),
    "ConvNeXt": ("convnext", "fashion", "norm:last2"),
}
NARROW = pdiff.Paper(channels=(4, 8, 16, 64), batch=16)  # for whole networks


def audited(network: str, dataset: str, select: str, seed: int) -> dict:
    recorder, task = record(network, dataset, select, seed)
    paper = pdiff.fit(recorder, method=NARROW if select == "all" else "paper", seed=seed)
    rivals = {"paper": paper.sample(100, seed=seed)}
    fast = pdiff.fit(recorder, seed=seed)
    result = pdiff.audit(fast, recorder, task, baseline_count=10, rivals=rivals, seed=seed)
    return {"values": fast.layout.size, "verdict": result.verdict, **result.table}


def main() -> None:
    runs = {row: [remembered(audited, *case, seed) for seed in SEEDS] for row, case in ROWS.items()}

    def figures(row: str, group: str, name: str) -> list[float]:
        return [run[group][name] for run in runs[row]]

    def scores(*cells: tuple[str, str]) -> None:
        columns = ["", *(", ".join(cell) for cell in cells)]
        show(columns, [[row, *(percent(figures(row, *cell)) for cell in cells)] for row in ROWS])

    def novelty(row: str) -> list:
        gaps = [100 * (run["generated"]["mean"] - run["soup"]["mean"]) for run in runs[row]]
        shapes = [
            " / ".join(f"{mean(figures(row, g, n)):.2f}" for n in ("spread", "nearest", "max_iou"))
            for g in ("originals", "soup", "paper", "generated")
        ]
        failures = [sum(figures(row, group, "collapsed")) for group in ("paper", "generated")]
        gap = f"{mean(gaps):+.2f} ({min(gaps):+.2f} to {max(gaps):+.2f})"
        return [row, runs[row][0]["values"], gap, *shapes, *failures]

    three = [(g, n) for g in ("paper", "generated") for n in ("picked", "mean", "best")]
    scores(("originals", "picked"), ("originals", "mean"), ("soup", "mean"), *three)
    simple = ("base model", "soups of 16", "added noise", "fine-tuned", "Gaussian")
    scores(*((group, "mean") for group in simple))
    columns = ["", "values", "fast - soup", "originals", "soup", "paper", "fast"]
    show([*columns, "paper, collapsed", "fast, collapsed"], [novelty(row) for row in ROWS])


if __name__ == "__main__":
    main()
