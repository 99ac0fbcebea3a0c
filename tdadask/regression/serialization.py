"""A fitted model as a Dataset of numeric arrays and JSON attributes.

docs/regression.md describes the format. A change to it needs a new `MODEL_VERSION`.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr

from tdadask.cohorts.covariates import CovariateEncoding
from tdadask.cohorts.feature_grid import FeatureGrid
from tdadask.cohorts.features import Features
from tdadask.core.errors import StoreError
from tdadask.regression.covariance import products
from tdadask.regression.covariance.basis import FeatureBasis, PrecomputedBasis
from tdadask.regression.covariance.blocks import Block, BlockKey, Term
from tdadask.regression.covariance.fixed_effects import FixedEffects
from tdadask.regression.covariance.kernels import Kernel
from tdadask.regression.covariance.spectrum import Spectrum
from tdadask.regression.mcmc.posterior import Posterior
from tdadask.regression.state import FittedState, OutcomeScale

MODEL_VERSION = 1

# The stored arrays of each object, with their dimensions. A variable is named "<prefix>_<field>",
# and "{}" in a dimension stands for the prefix.
_FIXED_FIELDS = {"mean": "covariate", "whitening": "covariate fixed", "basis": "sample fixed"}
_SPECTRUM_FIELDS = {
    "values": "rank",
    "vectors": "sample rank",
    "row_means": "sample",
    "fixed_basis": "sample fixed",
    "fixed_products": "sample fixed",
}
_POSTERIOR_FIELDS = {
    "scalars": "chain draw scalar",
    "thinned": "thinned_draw scalar",
    "eta": "thinned_draw coordinate",
    "weights": "thinned_draw coordinate",
}
_SCALING_FIELDS = {"centre": "{}_feature", "scale": "{}_feature"}
_TERM_FIELDS = {"scores": "sample {}_component", "norms": "sample"}
_GRID_ATTRIBUTES = ("kind", "parameters")


def serialize_state(state: FittedState) -> xr.Dataset:
    """Convert `state` to a Dataset of kind "model". Lazy training features stay lazy."""
    basis = state.basis
    arrays = _pack_fields("fixed", state.fixed_effects, _FIXED_FIELDS)
    arrays |= _pack_fields("spectrum", basis.spectrum, _SPECTRUM_FIELDS)
    for index, posterior in enumerate(state.posteriors):
        arrays |= _pack_fields(f"posterior{index}", posterior, _POSTERIOR_FIELDS)
    model: dict[str, Any] = {
        "inputs": [
            _pack_grid(f"input{index}", name, grid, arrays)
            for index, (name, grid) in enumerate(state.grids.items())
        ],
        "covariates": state.encoding and list(state.encoding.levels.items()),
        "kernel_scale": float(basis.spectrum.scale),
        "outcome_scale": state.outcome_scale._asdict(),
        "classes": None if state.classes is None else state.classes.tolist(),
        "posterior_count": len(state.posteriors),
    }
    if isinstance(basis, PrecomputedBasis):
        model["precomputed_diagonal"] = basis.diagonal
    else:
        for index, name in enumerate(state.grids):
            dimensions = ("sample", f"input{index}_feature")
            arrays[f"input{index}_features"] = dimensions, basis.training[name].values
        arrays["block_weights"] = "block", basis.block_weights
        model["blocks"] = [
            _pack_block(f"block{index}", block, arrays) for index, block in enumerate(basis.blocks)
        ]
    return xr.Dataset(
        arrays, attrs={"kind": "model", "model_version": MODEL_VERSION, "model": model}
    )


def deserialize_state(dataset: xr.Dataset) -> FittedState:
    """Invert `serialize_state`. Only large training features stay in the store."""
    if (version := dataset.attrs["model_version"]) > MODEL_VERSION:
        raise StoreError(
            f"the model has version {version}, but this tdadask reads up to {MODEL_VERSION}; "
            "upgrade tdadask"
        )
    model = dataset.attrs["model"]
    arrays = _unpack_fields(dataset, "spectrum", _SPECTRUM_FIELDS)
    spectrum = Spectrum(scale=model["kernel_scale"], **arrays)
    grids = {
        entry["name"]: _unpack_grid(dataset, f"input{index}", entry)
        for index, entry in enumerate(model["inputs"])
    }
    basis: FeatureBasis | PrecomputedBasis
    if "blocks" in model:
        training = {
            name: Features(dataset[f"input{index}_features"].data, None, grid).load(
                products.MAX_IN_MEMORY_BYTES
            )
            for index, (name, grid) in enumerate(grids.items())
        }
        blocks = [
            _unpack_block(dataset, f"block{index}", entry)
            for index, entry in enumerate(model["blocks"])
        ]
        basis = FeatureBasis(training, blocks, dataset["block_weights"].values, spectrum)
    else:
        basis = PrecomputedBasis(spectrum, model["precomputed_diagonal"])
    return FittedState(
        grids,
        model["covariates"] and CovariateEncoding(dict(model["covariates"])),
        FixedEffects(**_unpack_fields(dataset, "fixed", _FIXED_FIELDS)),
        basis,
        [
            Posterior(spectrum, **_unpack_fields(dataset, f"posterior{index}", _POSTERIOR_FIELDS))
            for index in range(model["posterior_count"])
        ],
        OutcomeScale(**model["outcome_scale"]),
        None if model["classes"] is None else np.array(model["classes"]),
    )


def _pack_fields(prefix: str, source: object, fields: dict[str, str]) -> dict[str, Any]:
    return {
        f"{prefix}_{field}": (dimensions.format(prefix).split(), getattr(source, field))
        for field, dimensions in fields.items()
    }


def _unpack_fields(dataset: xr.Dataset, prefix: str, fields: Iterable[str]) -> dict[str, Any]:
    return {field: dataset[f"{prefix}_{field}"].values for field in fields}


def _pack_grid(prefix: str, name: str, grid: FeatureGrid, arrays: dict[str, Any]) -> dict[str, Any]:
    """Add the arrays of `grid` to `arrays`, and return the rest as JSON values."""
    for index, coordinate in enumerate(grid.coords.values()):
        dimensions = [f"{prefix}_{dimension}" for dimension in coordinate.dims]
        values = (
            coordinate.values.astype(object) if coordinate.dtype.kind == "U" else coordinate.values
        )
        arrays[f"{prefix}_coordinate{index}"] = dimensions, values
    if "template" in grid.attrs:
        template = grid.attrs["template"]
        dimensions = [f"{prefix}_template_axis{axis}" for axis in range(template.ndim)]
        arrays[f"{prefix}_template"] = dimensions, template
    return {
        "name": name,
        "sizes": list(grid.sizes.items()),
        "coordinates": [[key, list(coordinate.dims)] for key, coordinate in grid.coords.items()],
        "attrs": {key: grid.attrs[key] for key in _GRID_ATTRIBUTES if key in grid.attrs},
    }


def _unpack_grid(dataset: xr.Dataset, prefix: str, entry: dict[str, Any]) -> FeatureGrid:
    coords = {
        name: xr.Variable(dims, dataset[f"{prefix}_coordinate{index}"].values)
        for index, (name, dims) in enumerate(entry["coordinates"])
    }
    attrs = dict(entry["attrs"])
    if f"{prefix}_template" in dataset:
        attrs["template"] = dataset[f"{prefix}_template"].values
    return FeatureGrid(dict(entry["sizes"]), coords, attrs)


def _pack_block(prefix: str, block: Block, arrays: dict[str, Any]) -> dict[str, Any]:
    """Add the arrays of `block` to `arrays`, and return the rest as JSON values."""
    arrays |= _pack_fields(prefix, block.scaling, _SCALING_FIELDS)
    arrays[f"{prefix}_deviations"] = f"{prefix}_feature", block.deviations
    terms = []
    for index, term in enumerate(block.terms):
        arrays |= _pack_fields(f"{prefix}_term{index}", term, _TERM_FIELDS)
        name, bandwidth, unit = term.kernel
        terms.append({"kernel": [name, float(bandwidth), unit], "multiplier": term.multiplier})
    return {"key": list(block.key), "terms": terms}


def _unpack_block(dataset: xr.Dataset, prefix: str, entry: dict[str, Any]) -> Block:
    terms = tuple(
        Term(
            Kernel(*term["kernel"]),
            multiplier=term["multiplier"],
            **_unpack_fields(dataset, f"{prefix}_term{index}", _TERM_FIELDS),
        )
        for index, term in enumerate(entry["terms"])
    )
    scaling = products.Scaling(**_unpack_fields(dataset, prefix, _SCALING_FIELDS))
    return Block(BlockKey(*entry["key"]), scaling, dataset[f"{prefix}_deviations"].values, terms)
