"""Saves arrays and data frames straight from their own memory, and keeps views as views."""

from __future__ import annotations

import mmap
import os
import pickle
import sys
from typing import Any

from . import heap, rebuild
from .reducing import Reduced, with_state
from .savefile import Writer

_OBJECTS_AT_ONCE = 50_000


def _root_of(array: Any) -> Any:
    """Returns the array or the bytearray whose memory an array uses."""
    root = array
    owner = array.base
    while owner is not None:
        if isinstance(owner, (sys.modules["numpy"].ndarray, bytearray)):
            root = owner
        is_link = root is owner or type(owner).__name__ == "DummyArray"  # as_strided puts that between a view and its array
        owner = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None) if is_link else None
    return root


def _reduce_view(view: Any, root: Any) -> Reduced:
    numpy = sys.modules["numpy"]
    memory = numpy.frombuffer(root, "u1") if isinstance(root, bytearray) else root
    if not memory.flags.forc:
        return None
    offset = view.__array_interface__["data"][0] - memory.__array_interface__["data"][0]
    if view.dtype.hasobject or memory.dtype.hasobject:
        is_plain = view.dtype == memory.dtype == object and type(view) is type(root) is numpy.ndarray
        return is_plain and (rebuild.object_view, (root, offset // view.itemsize, view.shape, view.strides, view.flags.writeable))
    arguments = (type(view), root, offset, view.shape, view.strides, view.dtype, view.flags.writeable)
    if hasattr(type(view), "mask"):
        return with_state(rebuild.array_view, arguments, rebuild.update_dict, vars(view))
    return rebuild.array_view, arguments


class ArrayReducer:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        # Maps pandas's record of the blocks that share some values to that record, and to the list that stands for it in the save.
        self._groups: dict[int, tuple[object, list[object]]] = {}
        values = ("datetime.date", "datetime.datetime", "decimal.Decimal", "pandas.api.typing.NAType")
        self._value_types = {type(None), bool, int, float, str, bytes, *map(heap.loaded_class, values)}
        reducers = {
            "numpy.ndarray": self._reduce_array,
            "pyarrow.Buffer": self._reduce_arrow_buffer,
            "pandas.arrays.ArrowExtensionArray": self._reduce_arrow_column,
            "pandas.core.internals.managers.BaseBlockManager": self._reduce_blocks,
            "pandas.Index": self._reduce_index,
            "polars.DataFrame": self._reduce_polars,
            "polars.Series": self._reduce_polars,
        }
        self._reducers = [(kind, reducer) for name, reducer in reducers.items() if (kind := heap.loaded_class(name))]

    def reduce(self, item: object) -> Reduced:
        for kind, reducer in self._reducers:
            if issubclass(type(item), kind):
                return reducer(item)
        return NotImplemented

    def _reduce_array(self, array: Any) -> Reduced:
        numpy = sys.modules["numpy"]
        plain_types = (numpy.ndarray, numpy.memmap)
        view_types = (*plain_types, numpy.matrix, numpy.recarray, heap.loaded_class("numpy.ma.MaskedArray"))
        if type(array) not in view_types or array.nbytes == 0:
            return NotImplemented
        root = _root_of(array)
        if root is not array and (view := _reduce_view(array, root)):
            return view
        if type(array) not in plain_types:
            return NotImplemented
        if not array.flags.forc:
            return NotImplemented
        order = "C" if array.flags.c_contiguous else "F"
        if array.dtype.hasobject:
            return self._reduce_objects(array, order)
        if isinstance(array.base, mmap.mmap) and getattr(array, "mode", "c") != "c" and array.filename and os.path.exists(array.filename):
            array.flush()
            return numpy.memmap, (array.filename, array.dtype, "r" if array.mode == "r" else "r+", array.offset, array.shape, order)
        offset = self._writer.write_array(memoryview(array.ravel("K").view("u1")))
        return rebuild.array, (self._writer, offset, array.shape, array.dtype, order, array.flags.writeable)

    def _reduce_objects(self, array: Any, order: str) -> Reduced:
        """Writes a column of text in pieces. One pickle would need a record of every string."""
        flat = array.ravel("K")
        starts = range(0, flat.size, _OBJECTS_AT_ONCE)
        if array.dtype != object or not all(set(map(type, flat[start : start + _OBJECTS_AT_ONCE])) <= self._value_types for start in starts):
            return NotImplemented
        chunks = []
        for start in starts:
            encoded = pickle.dumps(flat[start : start + _OBJECTS_AT_ONCE].tolist(), 5)
            chunks.append((self._writer.write_array(memoryview(encoded)), len(encoded)))
        return rebuild.object_array, (self._writer, chunks, array.shape, order, array.flags.writeable)

    def _reduce_arrow_buffer(self, buffer: Any) -> Reduced:
        if buffer.size == 0:
            return NotImplemented
        # Slices of one column have the same memory, but different Buffer objects.
        offset = self._writer.write_array(memoryview(buffer).cast("B"), key=(buffer.address, buffer.size))
        return rebuild.arrow_buffer, (self._writer, offset, buffer.size)

    def _reduce_arrow_column(self, column: Any) -> Reduced:
        """Avoids the copy that pandas makes to join a column's chunks."""
        return with_state(rebuild.new, (object, type(column)), rebuild.update_dict, vars(column))

    def _group_of(self, references: object) -> list[object]:
        return self._groups.setdefault(id(references), (references, []))[1]

    def _reduce_blocks(self, manager: Any) -> Reduced:
        if not all(getattr(block, "refs", None) for block in manager.blocks):  # this pandas has no copy-on-write
            return NotImplemented
        function, arguments, *rest = manager.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        state = rest[0] if rest else None
        return with_state(function, arguments, rebuild.link_blocks, (state, [self._group_of(block.refs) for block in manager.blocks]))

    def _reduce_index(self, index: Any) -> Reduced:
        if getattr(index, "_references", None) is None:
            return NotImplemented
        function, arguments, *_ = index.__reduce__()
        return with_state(function, arguments, rebuild.link_index, self._group_of(index._references))

    def _reduce_polars(self, item: Any) -> Reduced:
        polars = sys.modules["polars"]
        is_series = type(item) is polars.Series
        frame = item.to_frame() if is_series else item
        if type(frame) is not polars.DataFrame or frame.is_empty() or polars.Object in frame.dtypes:
            return NotImplemented
        name = self._writer.write_file(frame.estimated_size(), frame.write_ipc_stream)
        return rebuild.polars_frame, (self._writer, name, is_series)
