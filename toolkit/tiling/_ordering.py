"""Making Dask read an array only after something else is done. This is the one use of its private names.

Without it, all of a stack's chunks are read while the first pass runs, and wait in memory for its end.
Dask's public `bind` is meant for this, but loses dependencies in sliced or stacked arrays.
`tests/benchmarks/dask_ordering.py` measures the difference.
"""

import uuid

import dask.array as da
import numpy as np
from dask._task_spec import Alias, DataNode, Task, TaskRef, convert_legacy_graph
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph


def after(array: da.Array, first: Delayed) -> da.Array:
    """Return a copy of `array` whose tasks start only once `first` is done."""
    name = f"again-{uuid.uuid4().hex}"
    nodes = convert_legacy_graph(dict(array.dask))
    tasks = {key: node for key, node in nodes.items() if not isinstance(node, DataNode)}
    copies = {key: (f"task-{name}", number) for number, key in enumerate(tasks)}
    layer: dict[object, object] = {}
    for key, copy in copies.items():
        layer[copy] = tasks[key].substitute(copies, key=copy)
        if copies.keys().isdisjoint(tasks[key].dependencies):
            layer[copy] = Task(copy, lambda chunk, _: chunk, layer[copy], TaskRef(first.key))
    for block in np.ndindex(array.numblocks):
        key = (array.name, *block)
        layer[(name, *block)] = Alias((name, *block), copies.get(key, key))
    graph = HighLevelGraph.from_collections(name, layer, [array, first])
    return da.Array(graph, name, array.chunks, meta=array)
