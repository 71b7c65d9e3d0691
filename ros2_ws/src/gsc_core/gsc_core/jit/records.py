"""Describes NumPy record layouts as typed classes, so that kernels can use named fields.

A subclass of `Record` lists fields as annotations. Kernels are annotated with the class and receive
a record of its `dtype()`, by reference. Records hold no pointers, so they can be copied, stored in
a checkpoint or placed in shared memory without conversion.
"""

import functools
import typing
from collections.abc import Iterator
from typing import Annotated, Any, Protocol, Self, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Indices = NDArray[np.int64]

Vector = Annotated[Floats, np.dtype(("f8", 3))]
Quaternion = Annotated[Floats, np.dtype(("f8", 4))]  # w x y z
PerLeg = Annotated[Floats, np.dtype(("f8", 4))]  # FL FR RL RR
PerJoint = Annotated[Floats, np.dtype(("f8", 12))]  # hip, thigh, calf of each leg
VectorPerLeg = Annotated[Floats, np.dtype(("f8", (4, 3)))]
FlagPerLeg = Annotated[Bytes, np.dtype(("u1", 4))]  # Numba has no arrays of bool inside records
FlagPerJoint = Annotated[Bytes, np.dtype(("u1", 12))]


class Records[Row](Protocol):
    """Describes a one-dimensional record array, whose attributes are the columns of its fields."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Row]: ...
    def __getitem__(self, index: Any) -> Row: ...
    def __setitem__(self, index: Any, value: Any) -> None: ...
    def __getattr__(self, field: str) -> Any: ...


class _RecordView(np.void):  # type: ignore[misc]  # final only in the stubs
    """A record with fields as attributes, several times as fast to access as `np.record`."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name not in (self.dtype.fields or ()):
            raise AttributeError(f"the record has no field {name!r}")
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


class Record:
    """Derives a NumPy record layout from the annotations of a subclass."""

    @classmethod
    def dtype(cls) -> np.dtype[Any]:
        return _make_record_dtype(cast(type, cls))

    @classmethod
    def array(cls, count: int) -> Records[Self]:
        """Return an array of `count` zeroed records."""
        dtype = _make_array_dtype(cast(type, cls))
        return cast("Records[Self]", np.zeros(count, dtype).view(np.recarray))

    @classmethod
    def zeros(cls) -> Self:
        return cls.make_array_and_record()[1]

    @classmethod
    def make_array_and_record(cls) -> tuple[Records[Self], Self]:
        """Return a plain array of one zeroed record, and a view of that record.

        Passing a large record to a kernel takes tens of microseconds; passing the array does not.
        """
        records = np.zeros(1, _make_array_dtype(cast(type, cls)))
        return cast("Records[Self]", records), records.view(_make_view_dtype(cls.dtype()))[0]

    def pack(self) -> Self:
        """Convert this dataclass instance to a record that kernels accept."""
        record: Any = self.zeros()
        for name in self.dtype().names or ():
            value = getattr(self, name)
            record[name] = value.pack() if isinstance(value, Record) else value
        return cast(Self, record)


def make_record_view[Row: Record](record: Row) -> Row:
    """Return a view of `record` whose fields are faster to access than those of `np.record`."""
    array = np.asarray(record).reshape(1)
    return cast(Row, array.view(_make_view_dtype(array.dtype))[0])


def to_field_dict(records: Any) -> Any:
    """Convert `records` to nested dictionaries of arrays, which do not depend on byte offsets."""
    if records.dtype.names is None:
        return records
    return {name: to_field_dict(records[name]) for name in records.dtype.names}


def set_fields(records: Any, fields: Any) -> None:
    """Copy `fields`, as returned by `to_field_dict`, into `records`.

    A field that is missing from `fields` keeps its value.
    """
    if isinstance(fields, dict):
        for name, values in fields.items():
            set_fields(records[name], values)
    else:
        records[...] = fields


@functools.cache
def _make_record_dtype(cls: type) -> np.dtype[Any]:
    hints = typing.get_type_hints(cls, include_extras=True)
    fields = [(name, _make_field_dtype(hint)) for name, hint in hints.items()]
    return np.dtype(fields, align=True)


# Numba looks up an argument's type by its dtype. That is fast for the identical dtype object, but
# compares every field for an equal one, which `np.recarray` would create for each new array.
@functools.cache
def _make_array_dtype(cls: type) -> np.dtype[Any]:
    return np.dtype((np.record, _make_record_dtype(cls)))


@functools.cache
def _make_view_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.fields is None:
        return dtype
    layout: Any = {
        "names": list(dtype.fields),
        "formats": [_make_view_dtype(field[0]) for field in dtype.fields.values()],
        "offsets": [field[1] for field in dtype.fields.values()],
        "itemsize": dtype.itemsize,
    }
    return np.dtype((_RecordView, np.dtype(layout, align=True)))


def _make_field_dtype(hint: Any) -> np.dtype[Any]:
    if typing.get_origin(hint) is Annotated:
        base_type, *metadata = typing.get_args(hint)
        dtypes = [item for item in metadata if isinstance(item, np.dtype)]
        return dtypes[0] if dtypes else _make_field_dtype(base_type)
    if issubclass(hint, Record):
        return _make_record_dtype(hint)
    return np.dtype(np.int64 if issubclass(hint, int) and hint is not bool else hint)
