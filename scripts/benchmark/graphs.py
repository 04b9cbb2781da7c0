"""The graphs that are timed, each in a form for distgraph and in one for its peers."""

import csv
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

import distgraph as dg
from distgraph.io.formats._generators import Grid, Rmat, Uniform


@dataclass
class Case:
    """A named graph to time."""

    name: str
    data: Any
    """What `dg.load` is given."""

    @cached_property
    def matrix(self) -> scipy.sparse.csr_array:
        """The adjacency matrix, which is symmetric and has sorted rows and no diagonal."""
        return matrix_of(self.data)

    @cached_property
    def upper(self) -> scipy.sparse.coo_array:
        """The matrix's upper triangle, which lists each edge once."""
        return scipy.sparse.triu(self.matrix, format="coo")


def matrix_of(data: Any) -> scipy.sparse.csr_array:
    """Return the adjacency matrix of anything that `dg.load` takes."""
    with warnings.catch_warnings(action="ignore"), dg.load(data, device="cpu") as graph:
        return graph.to_scipy()


def generated(scale: int) -> list[Case]:
    """Return the generated graphs. Scale 19 is R-MAT 19, 10^6 vertices of degree 16, and 64^3."""
    count, side = round(10**6 * 2.0 ** (scale - 19)), round(2 ** ((scale - 1) / 3))
    return [
        Case(f"R-MAT {scale}", Rmat(scale)),
        Case("Uniform", Uniform(count)),
        Case("Stencil", Grid((side,) * 3, diagonals=True)),
    ]


def tied(case: Case) -> Case:
    """Return the same graph with tied weights."""
    return Case(f"{case.name}, tied", case.matrix.sign() * 0.5)


def references(folder: Path | None) -> dict[str, dict[str, str]]:
    """Return the row of `reference.tsv` for each graph file in the folder."""
    if folder is None:
        return {}
    with open(folder / "reference.tsv", encoding="utf-8") as lines:
        return {row["file"]: row for row in csv.DictReader(lines, delimiter="\t")}


def public(folder: Path | None) -> list[Case]:
    """Return the reference graphs in the folder."""
    return [
        Case(name, with_hashed_weights(matrix_of(folder / name)))
        for name in references(folder)
        if folder
    ]


def with_hashed_weights(matrix: scipy.sparse.csr_array) -> scipy.sparse.coo_array:
    """Return the matrix with the distinct weights in (0, 1] that the reference matchings used."""
    upper = scipy.sparse.triu(matrix, format="coo")
    golden = np.uint64(0x9E3779B97F4A7C15)
    mixed = (upper.row.astype(np.uint64) << np.uint64(32) | upper.col.astype(np.uint64)) * golden
    mixed = (mixed ^ mixed >> np.uint64(32)) * golden
    upper.data = ((mixed >> np.uint64(11)) + np.uint64(1)) / 2**53
    return upper
