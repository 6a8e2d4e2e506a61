"""`result.nc`: a record as a netCDF tree of arrays, with one JSON outline that names them.

Reading builds only the record types listed here, so a file can never run code. xarray opens the
file, but is not used to write or read it: it would first import Dask and JAX, where they exist.
"""

import io
import json
import re
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pointpost.common.arrays import Array
from pointpost.common.errors import InputError
from pointpost.core.fit import Fit
from pointpost.core.layout import Layout, Variable
from pointpost.core.records import (
    Comparison,
    Finding,
    Growth,
    Judged,
    Measure,
    Method,
    PredictiveCheck,
    Ranks,
    Run,
    Scene,
    Tally,
)
from pointpost.tables.rows import Rows, Schema

type Record = Comparison | Growth | Ranks

FORMAT = 2  # 1 lacks the fields that have a default, and is read as it stands
KINDS = {Comparison: "compare", Growth: "converge", Ranks: "calibrate"}
PARTS = (
    Run,
    Finding,
    Judged,
    Tally,
    Measure,
    Method,
    Scene,
    PredictiveCheck,
    Fit,
    Layout,
    Variable,
    Rows,
    Schema,
)
TYPES = {kind.__name__: kind for kind in (*KINDS, *PARTS)}
OUTLINE = "/outline"  # the variable that holds the JSON, as bytes
INLINE = 256  # an array this small goes in the outline: each netCDF variable is slow to make


def to_bytes(record: Record) -> bytes:
    """The whole file."""
    import h5netcdf

    arrays: dict[str, Array] = {}
    outline = json.dumps(_encode(record, "", arrays))
    arrays[OUTLINE] = np.frombuffer(outline.encode(), np.uint8)
    words = {
        "kind": KINDS[type(record)],
        "identity": record.run.identity,
        "versions": json.dumps(record.run.versions),
        "checksum": _checksum(arrays),
    }
    seed = record.run.seed
    with h5netcdf.File(buffer := io.BytesIO(), "w") as file:
        file.attrs.update(format_version=FORMAT, seed=seed if seed < 2**63 else str(seed))
        # Text of fixed length lies under HDF5's own checksums, and other text does not.
        file.attrs.update({name: np.bytes_(text) for name, text in words.items()})
        for path, array in arrays.items():
            name = path.strip("/").replace("/", ".")
            dims = [f"{name}.{axis}" for axis in range(array.ndim)]
            file.create_variable(path, dims, data=array)
    return buffer.getvalue()


def read(path: Path) -> Record:
    """The record in a file, which is checked against its checksum first."""
    import h5py

    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    arrays: dict[str, Array] = {}

    def collect(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and not node.is_scale:
            arrays[f"/{name}"] = node[()]

    try:
        with h5py.File(path, "r") as file:
            _check_format(path, file.attrs)
            file.visititems(collect)  # it follows no link to another file
            if _checksum(arrays) != _text(file.attrs["checksum"]):
                raise ValueError("its contents do not match their checksum")
        record = _decode(json.loads(arrays[OUTLINE].tobytes()), arrays)
        if not isinstance(record, Comparison | Growth | Ranks):
            raise ValueError("it holds no run")
    except InputError, PermissionError, MemoryError:
        raise
    except Exception as error:  # HDF5 reports damage in many ways
        raise InputError(f"{path} is damaged, or is not a pointpost result ({error}).") from None
    return record


def saved_identity(path: Path) -> str | None:
    """Which run a file holds, without reading its arrays. None if that cannot be told."""
    import h5py

    try:
        with h5py.File(path, "r") as file:
            return _text(file.attrs["identity"])
    except OSError, KeyError, RuntimeError, ValueError:
        return None


def _check_format(path: Path, attributes: Any) -> None:
    if "format_version" not in attributes:
        raise InputError(f"{path} is not a pointpost result.")
    if (saved := int(np.ravel(attributes["format_version"])[0])) > FORMAT:
        raise InputError(
            f"{path} was saved by a newer pointpost, in format version {saved}. "
            f"This one reads up to version {FORMAT}: upgrade pointpost to open it."
        )


def _encode(value: Any, path: str, arrays: dict[str, Array]) -> Any:
    """`value` as JSON. Its large arrays go into `arrays`, under paths that start with `path`."""

    def parts(named: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
        return {
            name: _encode(part, f"{path}/{_netcdf_name(name, i)}", arrays)
            for i, (name, part) in enumerate(named)
        }

    match value:
        case np.ndarray() if value.size <= INLINE:
            return {"small": value.ravel().tolist(), "dtype": value.dtype.str, "shape": value.shape}
        case np.ndarray():
            arrays[path] = value.astype(np.int8) if value.dtype == bool else value
            return {"array": path, "dtype": value.dtype.str}
        case pd.DataFrame() if len(value) and (value.dtypes == "float64").all():
            return {"numbers": _encode(value.to_numpy(), path, arrays), "columns": list(value)}
        case pd.DataFrame():
            return {"table": parts(value.items())}
        case pd.Series() if value.empty and value.dtype == object:
            return _encode(value.to_numpy(), path, arrays)
        case pd.Series() if pd.api.types.is_numeric_dtype(value):
            return _encode(value.to_numpy(), path, arrays)
        case pd.Series():
            codes, words = pd.factorize(value)
            return {"codes": _encode(codes.astype(np.int32), path, arrays), "words": list(words)}
        case dict():
            return {"dict": parts(value.items())}
        case tuple() | list():
            return [_encode(item, f"{path}/{i}", arrays) for i, item in enumerate(value)]
        case np.generic():
            return value.item()
        case _ if is_dataclass(value):
            saved = [field.name for field in fields(value) if field.metadata.get("saved", True)]
            named = ((name, getattr(value, name)) for name in saved)
            return {"type": type(value).__name__, "fields": parts(named)}
    return value


def _decode(value: Any, arrays: dict[str, Array]) -> Any:
    def parts(named: dict[str, Any]) -> dict[str, Any]:
        return {name: _decode(part, arrays) for name, part in named.items()}

    match value:
        case list():
            return tuple(_decode(item, arrays) for item in value)
        case {"small": numbers, "dtype": dtype, "shape": shape}:
            return np.array(numbers, dtype).reshape(shape)
        case {"array": path, "dtype": dtype}:
            return arrays[path].astype(dtype, copy=False)
        case {"numbers": numbers, "columns": columns}:
            return pd.DataFrame(_decode(numbers, arrays), columns=columns)
        case {"table": columns}:
            return pd.DataFrame(parts(columns))
        case {"codes": codes, "words": words}:
            return pd.array(words, dtype="str").take(_decode(codes, arrays), allow_fill=True)
        case {"dict": items}:
            return parts(items)
        case {"type": name, "fields": items}:
            return TYPES[name](**parts(items))
    return value


def _netcdf_name(name: str, position: int) -> str:
    """A user's name may hold anything, a slash included. Then its position stands for it."""
    return name if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,40}", name) else f"Item{position}"


def _text(attribute: str | bytes) -> str:
    return attribute.decode() if isinstance(attribute, bytes) else attribute


def _checksum(arrays: dict[str, Array]) -> str:
    digest = sha256()
    for path, array in sorted(arrays.items()):
        digest.update(f"{path} {array.shape} {array.dtype.str}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
