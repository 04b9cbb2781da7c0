"""Looking into a loaded graph."""

from pathlib import Path

import numpy as np

import distgraph as dg


def _own_edges(exchange, held):
    edges = []
    for *_, block in held.get().parts(on_cpu=True):
        sources = np.repeat(block.indices[block.first : block.stop], np.diff(block.indptr))
        weights = block.weights if len(block.weights) else np.ones(len(sources))
        arcs = zip(
            sources.tolist(), block.indices[block.neighbors].tolist(), weights.tolist(), strict=True
        )
        edges += [arc for arc in arcs if arc[0] < arc[1]]
    return edges


def edges_of(graph):
    """{(id, id): weight}, with the lower vertex first."""
    ids = graph.ids.tolist()
    parts = graph._held.team.run(_own_edges, graph._held.shard)
    return {(ids[u], ids[v]): weight for part in parts for u, v, weight in part}


def written(folder, content, name="edges.csv"):
    path = Path(folder, name)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(folder, content, name="edges.csv", **keywords):
    return dg.load(written(folder, content, name), device="cpu", **keywords)


def contents_of(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
