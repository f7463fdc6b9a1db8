"""The table of all cases."""

from collections.abc import Callable, Iterator

from case import Case
from families import barriers, clusters, copies, fragments, memory, products, tensors

FAMILIES: dict[str, Callable[[], Iterator[Case]]] = {
    "memory": memory.cases,
    "barriers": barriers.cases,
    "clusters": clusters.cases,
    "copies": copies.cases,
    "tensors": tensors.cases,
    "fragments": fragments.cases,
    "products": products.cases,
}
