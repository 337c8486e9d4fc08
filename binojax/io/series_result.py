"""The result of a series in netCDF. Users' names are JSON text, since netCDF refuses some."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from binojax.series.coordinates import Coordinates
from binojax.series.result import SeriesResult

FORMAT = "binojax series"
FORMAT_VERSION = 1

_TEXT = ("name", "x_label", "y_label", "remarks", "model", "choices", "settings")
_TUPLES = ("names", "notes", "shared")
_ARRAYS = {
    "energies": ("spectrum", "K", "value_and_error"),
    "curves": ("curve", "point"),
    "points": ("spectrum",),
    "outliers": ("spectrum",),
}


def to_tree(result: SeriesResult) -> xr.DataTree:
    places = result.coordinates
    text = {key: getattr(result, key) for key in (*_TEXT, *_TUPLES)}
    text |= {"coordinates": list(places.values), "origin": places.origin}
    text |= {"values": list(result.values)}
    arrays = {key: (axes, getattr(result, key)) for key, axes in _ARRAYS.items()}
    arrays["coordinates"] = ("label", "spectrum"), np.array(list(places.values.values()))
    values = {
        name: (("spectrum", *["peak"] * (one.ndim - 2), "statistic"), one)
        for name, one in result.values.items()
    }
    head = {"format": FORMAT, "format_version": FORMAT_VERSION, "text": json.dumps(text)}
    return xr.DataTree.from_dict(
        {"/": xr.Dataset(arrays, attrs=head), "values": xr.Dataset(values)}
    )


def from_groups(groups: Mapping[str, xr.Dataset]) -> SeriesResult:
    head, values = groups["/"], groups["/values"]
    text = json.loads(head.attrs["text"])
    places = dict(zip(text["coordinates"], head["coordinates"].to_numpy(), strict=True))
    fields: dict[str, Any] = {key: text[key] for key in _TEXT}
    fields |= {key: tuple(text[key]) for key in _TUPLES}
    fields |= {key: head[key].to_numpy() for key in _ARRAYS}
    return SeriesResult(
        coordinates=Coordinates(places, text["origin"]),
        values={name: values[name].to_numpy() for name in text["values"]},
        **fields,
    )
