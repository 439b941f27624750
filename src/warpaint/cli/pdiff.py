"""`warpaint pdiff`: generate a network's weights by diffusion."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

from warpaint.errors import WarpaintError
from warpaint.staging import staged

app = App(name="pdiff", help="Generate a network's weights by diffusion, and judge them.")

Output = Annotated[Path, Parameter(alias="-o")]
Flag = Annotated[bool, Parameter(negative="")]
Method = Literal["fast", "paper"]


@app.command(sort_key=0)
def demo(
    *,
    output: Output = Path("pdiff-demo"),
    method: Method = "fast",
    seed: int = 0,
    overwrite: Flag = False,
) -> None:
    """Train on bundled digits, fit a generator and audit it, with no download.

    Example: `warpaint pdiff demo -o pdiff-demo/`

    Args:
        output: Folder for the checkpoints, the generator, the task file and the report.
        method: Exact PCA first, or the paper's autoencoder.
        seed: Decides all randomness.
        overwrite: Replace files that exist.
    """
    from warpaint.pdiff.demo import demo

    print(demo(output, method=method, seed=seed, overwrite=overwrite, progress=True))
    print(f"\nWrote {output / 'report.html'}")


@app.command(sort_key=1)
def fit(
    checkpoints: Path,
    /,
    *,
    output: Output = Path("generator.safetensors"),
    select: str = "all",
    method: Method = "fast",
    conditions: Path | None = None,
    basis_gb: float = 1.0,
    seed: int = 0,
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    overwrite: Flag = False,
) -> None:
    """Fit a generator to a folder of checkpoints or PEFT adapters.

    Example: `warpaint pdiff fit checkpoints/ -o generator.safetensors`

    Args:
        checkpoints: Folder of .safetensors, .pt, .pth, .ckpt or .bin files, or of saved models.
        output: The generator's file.
        select: Tensors to generate, separated by commas: all, lora, norm, `norm:last2`, or globs.
        method: Exact PCA first, or the paper's autoencoder.
        conditions: JSON file that maps each checkpoint's name to a vector describing its task.
        basis_gb: Most memory for the PCA basis, which is truncated to fit.
        seed: Decides all randomness.
        device: Where to train.
        overwrite: Replace the output if it exists.
    """
    from warpaint import pdiff
    from warpaint.pdiff.files import as_file, find_checkpoints

    inputs = [*find_checkpoints(checkpoints).values(), *([conditions] if conditions else [])]
    with staged(as_file(output), overwrite=overwrite, inputs=inputs) as draft:
        generator = pdiff.fit(
            checkpoints,
            method=method,
            select=select,
            conditions=conditions,
            basis_gb=basis_gb,
            seed=seed,
            device=device,
            progress=True,
        )
        generator.save(draft)
    print(f"Wrote {output}: {generator}")


@app.command(sort_key=2)
def sample(
    generator: Path,
    /,
    *,
    output: Output = Path("samples"),
    count: Annotated[int | None, Parameter(alias="-n")] = None,
    temperature: float | None = None,
    condition: str | None = None,
    task: Path | None = None,
    seed: int = 0,
    overwrite: Flag = False,
) -> None:
    """Write new weights, as safetensors files or as PEFT adapters.

    Example: `warpaint pdiff sample generator.safetensors -n 10 -o samples/`

    Args:
        generator: A file from `warpaint pdiff fit`.
        output: Folder for the samples.
        count: Samples to draw: by default 1, or 100 with a task.
        temperature: From 0 (the soup) to 1 (the checkpoints' spread). Default: 0.2; paper, 1.
        condition: The task's vector, such as 1,0,0.5, for a conditional generator.
        task: Keep only the sample that is best on this task file's training data (see audit).
        seed: Decides all randomness.
        overwrite: Replace samples that exist.
    """
    from warpaint import pdiff

    samples = pdiff.Generator.load(generator).sample(
        (100 if task else 1) if count is None else count,
        seed=seed,
        temperature=temperature,
        condition=_numbers(condition),
    )
    if task:
        best = pdiff.Task.from_script(task).pick(samples)
        samples = samples[best : best + 1]
    print(*samples.save(output, overwrite=overwrite), sep="\n")


@app.command(sort_key=3)
def audit(
    generator: Path,
    checkpoints: Path,
    /,
    *,
    task: Path,
    output: Output = Path("audit"),
    count: Annotated[int, Parameter(alias="-n")] = 100,
    baseline_count: int = 20,
    temperature: float | None = None,
    condition: str | None = None,
    seed: int = 0,
    overwrite: Flag = False,
) -> None:
    """Compare a generator's samples with its checkpoints, their soup and other baselines.

    Example: `warpaint pdiff audit generator.safetensors checkpoints/ --task task.py -o audit/`

    Args:
        generator: A file from `warpaint pdiff fit`.
        checkpoints: The folder that it was fitted on.
        task: A Python file of yours, which is run. It defines model, train and test, and may
            define metric and loss. `warpaint pdiff demo` writes an example.
        output: Folder for report.html and report.json.
        count: Samples to draw.
        baseline_count: Models of each baseline.
        temperature: From 0 (the soup) to 1 (the checkpoints' spread). Default: 0.2; paper, 1.
        condition: The task's vector, such as 1,0,0.5, for a conditional generator.
        seed: Decides all randomness.
        overwrite: Write into a folder that holds files, replacing a report there.
    """
    from warpaint import pdiff
    from warpaint.pdiff.files import as_folder
    from warpaint.pdiff.page import require_libraries

    require_libraries()
    with staged(as_folder(output), overwrite=overwrite) as draft:
        result = pdiff.audit(
            pdiff.Generator.load(generator),
            checkpoints,
            pdiff.Task.from_script(task),
            count=count,
            baseline_count=baseline_count,
            temperature=temperature,
            condition=_numbers(condition),
            seed=seed,
            progress=True,
        )
        result.save(draft)
    print(f"{result}\n\nWrote {output / 'report.html'}")


def _numbers(text: str | None) -> list[float] | None:
    if text is None:
        return None
    try:
        return [float(part) for part in text.strip(" []").replace(",", " ").split()]
    except ValueError as error:
        raise WarpaintError(f"--condition must be numbers such as 1,0,0.5, not {text!r}") from error
