"""This process's place among those that `torchrun` or `accelerate launch` started."""

import os
from typing import NamedTuple

from warpaint.errors import WarpaintError

# torchrun's, which accelerate uses for GPUs, and those of the MPI launchers that it uses for CPUs.
VARIABLES = (
    ("RANK", "WORLD_SIZE", "LOCAL_RANK"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"),
    ("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"),
)


class Place(NamedTuple):
    rank: int = 0
    processes: int = 1
    on_machine: int = 0  # its rank among this machine's processes, which picks its GPU


def launched() -> Place:
    for names in VARIABLES:
        values = [os.environ.get(name, "") for name in names]
        if all(value.isdecimal() for value in values):
            place = Place(*map(int, values))
            if place.rank >= place.processes:
                raise WarpaintError(f"{names[0]} must be less than {names[1]}")
            return place
    return Place()
