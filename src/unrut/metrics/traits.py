"""The techniques that a program uses: what someone would mention in saying how it works."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from unrut.metrics.outline import Part

WEIGHTS = {
    "memoised recursion": 3.0,
    "recursion": 2.5,
    "heap": 3.0,
    "binary search": 3.0,
    "queue": 2.5,
    "table": 2.5,
    "stack": 2.0,
    "sort": 2.0,
    "random": 2.0,
    "two pointers": 2.0,
    "enumeration": 2.0,
    "hash map": 1.5,
    "nested loops": 1.0,
    "bit operations": 1.0,
    "set": 1.0,
    "while loop": 1.0,
    "loop": 1.0,
}
"""How much each trait says about an approach."""

# What the languages' libraries call the same things, in lower case and without underscores.
_LIBRARY = {
    name: trait
    for trait, names in {
        "sort": """sort sorted argsort lexsort qsort stablesort sortby sortbykey sortunstable sortunstableby
            sortunstablebykey sortfunc tosorted ints float64s slicestable""",
        "heap": """heapify heappush heappop heappushpop heapreplace nlargest nsmallest priorityqueue binaryheap
            makeheap pushheap popheap minpriorityqueue maxpriorityqueue""",
        "binary search": """bisect bisectleft bisectright insort searchsorted lowerbound upperbound binarysearch
            bsearch partitionpoint searchints""",
        "queue": "deque queue arraydeque vecdeque popleft popfront poll shift",
        "hash map": "dict defaultdict counter ordereddict hashmap unorderedmap treemap btreemap",
        "set": "set frozenset hashset unorderedset treeset btreeset",
        "random": """random rand randn randint randrange choice choices shuffle sample uniform gauss normal defaultrng
            permutation nextint nextdouble genrange randomrange intn mt19937""",
        "enumeration": "permutations combinations product nextpermutation",
    }.items()
    for name in names.split()
}
_CACHES = frozenset({"cache", "lru_cache", "memoize", "cached"})
_STORES = frozenset({"put", "set", "insert"})
_FETCHES = frozenset({"get", "at"})
_POPS = frozenset({"pop", "pop_back", "removeLast", "pollLast"})
_BITS = frozenset({"&", "|", "^", "<<", ">>", "~"})


def library_trait(name: str) -> str | None:
    return _LIBRARY.get(name.lower().replace("_", ""))


def traits(functions: Sequence[Part]) -> Counter[str]:
    """How often each of `WEIGHTS` shows in a program's functions."""
    bodies = [list(function.walk()) for function in functions]
    calls: dict[str, set[str]] = {}
    for function, parts in zip(functions, bodies, strict=True):
        calls.setdefault(function.label, set()).update(part.label for part in parts if part.kind == "call")
    found: Counter[str] = Counter()
    for function, parts in zip(functions, bodies, strict=True):
        if function.label and _reaches_itself(function.label, calls):
            found["memoised recursion" if _is_memoised(parts) else "recursion"] += 1
        for part in parts:
            if part.kind == "loop":
                found.update(_loop_traits(part))
            elif part.kind in ("call", "collection") and part.label not in calls:
                if trait := library_trait(part.label):
                    found[trait] += 1
            elif part.kind == "operator" and part.label in _BITS:
                found["bit operations"] += 1
    return found


def _reaches_itself(name: str, calls: Mapping[str, set[str]]) -> bool:
    """Directly or through one other function."""
    return any(name in calls.get(callee, ()) for callee in calls[name])


def _container(part: Part) -> str:
    """`table` from `table[i][j]` or `table.get(i)`."""
    while part.children and (part.kind in ("index", "call") or (part.kind == "member" and not part.label)):
        part = part.children[0]
    return part.label


def _is_memoised(parts: Sequence[Part]) -> bool:
    """Whether it has a cache for a decorator, or returns entries of a container that it also fills."""
    filled, returned = set(), set()
    for part in parts:
        if part.kind == "call" and part.label in _CACHES:
            return True
        if part.kind == "assign" and part.children[0].kind == "index":
            filled.add(_container(part.children[0]))
        elif part.kind == "call" and part.label in _STORES:
            filled.add(_container(part))
        elif part.kind == "return":
            returned.update(_container(v) for v in part.children if v.kind == "index" or v.label in _FETCHES)
    return bool(filled & returned)


def _loop_traits(loop: Part) -> Iterator[str]:
    header = loop.children[0]
    inside = [part for child in loop.children[1:] if child.kind != "function" for part in child.walk()]
    assignments = [part.children for part in inside if part.kind == "assign"]
    yield "loop"
    if any(part.kind == "loop" for part in inside):
        yield "nested loops"
    if any(_is_recurrence(target, value) for target, value in assignments):
        yield "table"
    if loop.label != "while":
        return
    yield "while loop"
    tested = {part.label for part in header.walk() if part.kind == "name"}
    moved = tested & {target.label for target, _ in assignments}
    if len(moved) > 1:
        yield "binary search" if any(_is_halving(part) for part in inside) else "two pointers"
    if any(part.kind == "call" and part.label in _POPS and _container(part) in tested for part in inside):
        yield "stack"


def _is_recurrence(target: Part, value: Part) -> bool:
    """Whether an entry of a table is worked out from other entries."""
    return target.kind == "index" and any(
        part.kind == "index" and _container(part) == _container(target) and part not in target.walk()
        for part in value.walk()
    )


def _is_halving(part: Part) -> bool:
    return (
        part.kind == "operator"
        and len(part.children) == 2
        and (part.label, part.children[1].label) in (("/", "2"), ("//", "2"), (">>", "1"), (">>>", "1"))
    )
