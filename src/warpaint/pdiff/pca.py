"""Exact PCA of long vectors, through their small Gram matrix."""

from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor

from warpaint.pdiff.checkpoints import Checkpoints

# Distances are root mean squares over values of size 1, so unrelated weights lie 1.41 apart.
REACH = 0.5
MATRIX_REACH = 1.0  # one unrelated matrix, such as a new head, is enough to spoil an average
SMALL_MATRIX = 64  # values; fewer say too little


@dataclass(frozen=True)
class Basis:
    """The checkpoints' mean, and orthonormal directions (rank, values) in order of variance."""

    mean: Tensor
    directions: Tensor


def survey(checkpoints: Checkpoints) -> tuple[Tensor, Tensor]:
    """The centred Gram matrix, and which pairs of checkpoints lie near enough to be averaged."""
    count = len(checkpoints)
    gram = torch.zeros(count, count, dtype=torch.float64)
    near = torch.ones(count, count, dtype=torch.bool)
    for slot, blocks in groupby(checkpoints.blocks(), key=lambda item: item[0]):
        part = torch.zeros_like(gram)
        for _, _, block in blocks:
            block -= block.mean(0)
            part += block @ block.T
        if slot.size >= SMALL_MATRIX and max(slot.shape) < slot.size:
            near &= squared_distances(part) < slot.size * MATRIX_REACH**2
        gram += part
    return gram, near & (squared_distances(gram) < checkpoints.layout.size * REACH**2)


def principal(checkpoints: Checkpoints, gram: Tensor, most: int) -> tuple[Basis, Tensor]:
    """A basis of at most `most` directions, and each checkpoint's coordinates in it."""
    size = checkpoints.layout.size
    lengths, axes = spectrum(gram)
    rank = min(most, len(checkpoints) - 1, size, int((lengths > 1e-5 * lengths[0]).sum()))
    lengths, axes = lengths[:rank], axes[:, :rank]
    mixture = (axes / lengths).T.float()
    basis = Basis(torch.empty(size), torch.empty(rank, size))
    for _, columns, block in checkpoints.blocks():
        basis.mean[columns] = block.mean(0)
        basis.directions[:, columns] = mixture @ block.sub_(basis.mean[columns])
    return basis, (axes * lengths).float()


def spectrum(gram: Tensor) -> tuple[Tensor, Tensor]:
    """The roots of the eigenvalues, largest first, and the eigenvectors as columns."""
    values, vectors = torch.linalg.eigh(gram.double())
    return values.flip(0).clamp(min=0).sqrt(), vectors.flip(1)


def squared_distances(gram: Tensor) -> Tensor:
    norms = gram.diagonal()
    return (norms[:, None] + norms - 2 * gram).clamp(min=0)
