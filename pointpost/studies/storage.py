"""`result.nc`: a record as a netCDF tree of arrays, with one JSON outline that names them.

Reading builds only the record types listed here, so a file can never run code.
"""

import json
import re
from dataclasses import fields, is_dataclass
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pointpost.core import records
from pointpost.core.data import Array, Rows, Schema
from pointpost.core.errors import InputError
from pointpost.core.fit import Fit
from pointpost.core.layout import Layout, Variable

if TYPE_CHECKING:
    import xarray as xr

type Record = records.Comparison | records.Growth | records.Ranks

FORMAT = 1
KINDS = {records.Comparison: "compare", records.Growth: "converge", records.Ranks: "calibrate"}
PARTS = (
    records.Run,
    records.Finding,
    records.Measure,
    records.Method,
    records.Scene,
    records.PredictiveCheck,
)
TYPES = {kind.__name__: kind for kind in (*KINDS, *PARTS, Fit, Layout, Variable, Rows, Schema)}
INLINE = 64  # an array this small goes in the outline: each netCDF variable is slow to make


def to_tree(record: Record) -> "xr.DataTree":
    import xarray as xr

    arrays: dict[str, Array] = {}
    outline = json.dumps(_encode(record, "", arrays))
    groups: dict[str, dict[str, Any]] = {"/": {}}
    for path, array in arrays.items():
        group, _, name = path.rpartition("/")
        dims = [f"{name}_{path.count('/')}_{axis}" for axis in range(array.ndim)]
        groups.setdefault(group or "/", {})[name] = (dims, array)
    tree = xr.DataTree.from_dict(
        {group: xr.Dataset(variables) for group, variables in groups.items()}
    )
    tree.attrs = {
        "format_version": FORMAT,
        "kind": KINDS[type(record)],
        "identity": record.run.identity,
        "seed": str(record.run.seed) if record.run.seed >= 2**63 else record.run.seed,
        "versions": json.dumps(record.run.versions),
        "outline": outline,
        "checksum": _checksum(outline, arrays),
    }
    return tree


def to_bytes(record: Record) -> bytes:
    return bytes(to_tree(record).to_netcdf(engine="h5netcdf"))


def read(path: Path) -> Record:
    import xarray as xr

    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        tree = xr.load_datatree(path, engine="h5netcdf", phony_dims="sort")
        if "format_version" not in tree.attrs:
            raise InputError(f"{path} is not a pointpost result.")
        if (saved := int(tree.attrs["format_version"])) > FORMAT:
            raise InputError(
                f"{path} was saved by a newer pointpost, in format version {saved}. "
                f"This one reads up to version {FORMAT}: upgrade pointpost to open it."
            )
        arrays = {
            f"{node.path.rstrip('/')}/{name}": variable.to_numpy()
            for node in tree.subtree
            for name, variable in node.data_vars.items()
        }
        if _checksum(tree.attrs["outline"], arrays) != tree.attrs["checksum"]:
            raise ValueError("its contents do not match their checksum")
        record: Record = _decode(json.loads(tree.attrs["outline"]), arrays)
    except InputError:
        raise
    except Exception as error:  # HDF5 reports damage in many ways
        raise InputError(f"{path} is damaged, or is not a pointpost result ({error}).") from None
    return record


def saved_identity(path: Path) -> str | None:
    """Which run a file holds, without reading its arrays. None if that cannot be told."""
    import h5py

    try:
        with h5py.File(path, "r") as file:
            return bytes(np.bytes_(file.attrs["identity"])).decode()
    except (OSError, KeyError, RuntimeError, ValueError):
        return None


def _encode(value: Any, path: str, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.ndarray):
        if value.size <= INLINE:
            return {
                "small": value.ravel().tolist(),
                "dtype": str(value.dtype),
                "shape": value.shape,
            }
        arrays[path] = value
        return {"array": path}
    if isinstance(value, pd.DataFrame):
        if len(value) and all(kind == "float64" for kind in value.dtypes):
            return {"numbers": _encode(value.to_numpy(), path, arrays), "columns": list(value)}
        return {
            "table": {
                name: _encode(column, f"{path}/{name}", arrays) for name, column in value.items()
            }
        }
    if isinstance(value, pd.Series):
        if pd.api.types.is_numeric_dtype(value):
            return _encode(value.to_numpy(), path, arrays)
        codes, words = pd.factorize(value)
        return {"codes": _encode(codes.astype(np.int32), path, arrays), "words": list(words)}
    if is_dataclass(value):
        parts = {
            f.name: _encode(getattr(value, f.name), f"{path}/{f.name}", arrays)
            for f in fields(value)
        }
        return {"type": type(value).__name__, "fields": parts}
    if isinstance(value, dict):
        places = [
            key if re.fullmatch(r"[a-z0-9-]+", key) else f"item_{i}" for i, key in enumerate(value)
        ]
        return {
            "dict": {
                key: _encode(item, f"{path}/{place}", arrays)
                for place, (key, item) in zip(places, value.items(), strict=True)
            }
        }
    if isinstance(value, tuple | list):
        return [_encode(item, f"{path}/{i}", arrays) for i, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, arrays: dict[str, Array]) -> Any:
    match value:
        case list():
            return tuple(_decode(item, arrays) for item in value)
        case {"small": numbers, "dtype": dtype, "shape": shape}:
            return np.array(numbers, dtype).reshape(shape)
        case {"array": path}:
            return arrays[path]
        case {"numbers": numbers, "columns": columns}:
            return pd.DataFrame(_decode(numbers, arrays), columns=columns)
        case {"table": columns}:
            return pd.DataFrame({name: _decode(column, arrays) for name, column in columns.items()})
        case {"codes": codes, "words": words}:
            return pd.array(words, dtype="str").take(_decode(codes, arrays), allow_fill=True)
        case {"type": name, "fields": parts}:
            return TYPES[name](**{key: _decode(part, arrays) for key, part in parts.items()})
        case {"dict": items}:
            return {key: _decode(item, arrays) for key, item in items.items()}
    return value


def _checksum(outline: str, arrays: dict[str, Array]) -> str:
    digest = sha256(outline.encode())
    for path in sorted(arrays):
        digest.update(np.ascontiguousarray(arrays[path]).data)
    return digest.hexdigest()
