"""Frames with a column for each node, read and written without a step for each column."""

from typing import Any

import numpy as np
from narwhals.dependencies import get_polars, is_pandas_dataframe, is_polars_dataframe

from skforecast_hier._panel import as_table, matrix_frame
from skforecast_hier._typing import Array, Floats, Frame


def unframed(data: Any) -> tuple[Any, Array | None]:
    """Give the values and the names of a frame of numbers whose columns are named by text.

    Anything else comes back as it is, without names, and is left to scikit-learn to judge.
    """
    if not (is_pandas_dataframe(data) or is_polars_dataframe(data)):
        return data, None
    names, values = np.asarray(data.columns, dtype=object), data.to_numpy()
    is_plain = values.dtype.kind in "fiu" and set(map(type, names.tolist())) == {str}
    return (values, names) if is_plain else (data, None)


def frame_like(source: Frame, values: Floats, names: Array | None) -> Frame:
    """Make a frame of the source's library and rows. Without `names` it has the same columns."""
    if is_pandas_dataframe(source):
        return type(source)(
            values, source.index, source.columns if names is None else names, copy=False
        )
    columns = source.columns if names is None else names.tolist()
    if is_polars_dataframe(source):
        return get_polars().from_numpy(values.T).transpose(column_names=columns)
    return matrix_frame(values, columns, as_table(source).implementation)
