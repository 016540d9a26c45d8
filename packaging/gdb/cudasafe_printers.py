"""Shows cudasafe's views in gdb and cuda-gdb. Load it with `source <this file>`."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence

import gdb

DYNAMIC_EXTENT = 2**64 - 1


def integers(value: gdb.Value) -> Iterator[int]:
    """Every integer inside a value, in order. So this needs no member names of libcu++'s."""
    kind = value.type.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_INT:
        yield int(value)
    elif kind.code == gdb.TYPE_CODE_ARRAY:
        for i in range(kind.range()[1] + 1):
            yield from integers(value[i])
    elif kind.code == gdb.TYPE_CODE_STRUCT:
        for field in kind.fields():
            if hasattr(field, "bitpos"):  # A static member has none.
                yield from integers(value[field])


class Index:
    def __init__(self, value: gdb.Value) -> None:
        self.value = value

    def to_string(self) -> str:
        return str(next(integers(self.value)))


class View:
    def __init__(self, name: str, data: gdb.Value, shape: Sequence[int], strides: Sequence[int]) -> None:
        self.name, self.data, self.shape, self.strides = name, data, shape, strides

    def is_readable(self) -> bool:
        try:
            self.data.dereference().fetch_lazy()
        except gdb.error:
            return False
        return True

    def to_string(self) -> str:
        text = f"{self.name} of shape {list(self.shape)}"
        if math.prod(self.shape) > 0 and not self.is_readable():
            return f"{text} at {int(self.data):#x}, which cannot be read from here"
        return text

    def children(self) -> Iterator[tuple[str, gdb.Value]]:
        # gdb stops asking at its limit of elements, so the positions are made one at a time.
        for flat in range(math.prod(self.shape) if self.is_readable() else 0):
            position = [flat // math.prod(self.shape[i + 1 :]) % extent for i, extent in enumerate(self.shape)]
            yield str(position), self.data[sum(i * stride for i, stride in zip(position, self.strides, strict=True))]


def full_name(view: gdb.Value) -> str:
    """In device code, only the mangled name of the view's member has all its template arguments."""
    mangled = view["inside_"].type.strip_typedefs().name or ""
    if mangled.startswith("_Z"):
        return str(gdb.execute(f"demangle -l c++ {mangled}", to_string=True))
    return str(view.type.strip_typedefs().name)


def mdspan(name: str, spelled: str, inside: gdb.Value) -> View:
    stored = integers(inside["mapping"])
    sizes = re.findall(r"\d+", re.findall(r"extents<[^,>]*([^>]*)>", spelled)[0])
    shape = [next(stored) if int(size) == DYNAMIC_EXTENT else int(size) for size in sizes]
    if "layout_right" in spelled:
        strides = [math.prod(shape[i + 1 :]) for i in range(len(shape))]
    elif "layout_left" in spelled:
        strides = [math.prod(shape[:i]) for i in range(len(shape))]
    else:
        # A pitched view's last stride is 1, and is not stored.
        strides = list(itertools.islice(itertools.chain(stored, [1]), len(shape)))
    return View(name, inside["data"], shape, strides)


def find_printer(value: gdb.Value) -> Index | View | None:
    kind = value.type.strip_typedefs()
    # nvcc leaves the namespace out of a type's name in device code, so the members must match too.
    match = re.match(r"(?:cudasafe::(?:v\w+::)?)?(\w+)(<.*>)?$", kind.name or "")
    if not match or kind.code != gdb.TYPE_CODE_STRUCT or not {"inside_", "value_"} & set(kind.keys()):
        return None
    name = match[1]
    if name == "index64":
        return Index(value)
    if name in ("noalias_span", "index_span"):
        value = value["inside_"]
    if name in ("device_span", "noalias_span", "index_span"):
        return View(name, value["inside_"]["data"], list(integers(value["inside_"]["size"])), [1])
    if name in ("device_span32", "device_ptr"):
        inside = value["inside_"]
        return View(name, inside["data"], [max(int(inside["extent"] - inside["position"]), 0)], [1])
    if name == "device_mdspan":
        return mdspan(name, full_name(value), value["inside_"])
    return None


gdb.pretty_printers.append(find_printer)
