"""Traces each input column through a pipeline's preprocessing, without fitting it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)

from skbv._backends._base import UnsupportedConfigurationError
from skbv._backends._requirements import (
    Constraint,
    in_range,
    is_bool,
    is_job_count,
    is_passthrough,
    is_positive_integer,
    none_or,
    one_of,
    require,
    require_params,
    require_plain_pipeline,
    require_valid_names,
)
from skbv._data._frames import get_column_names


def _is_interval_within(low: float, high: float) -> Constraint:
    return lambda pair: (
        isinstance(pair, tuple)
        and len(pair) == 2
        and all(map(in_range(low, high), pair))
        and pair[0] < pair[1]
    )


SCALER_CONSTRAINTS: dict[type, dict[str, Constraint]] = {
    StandardScaler: {"with_mean": is_bool, "with_std": is_bool},
    MinMaxScaler: {"feature_range": _is_interval_within(-1e3, 1e3)},
    MaxAbsScaler: {},
    RobustScaler: {"quantile_range": _is_interval_within(0, 100)}
    | dict.fromkeys(["with_centering", "with_scaling", "unit_variance"], is_bool),
}
_ENCODER_DTYPES = float, int, np.float64, np.float32, np.int64, np.int8, np.uint8


@dataclass(frozen=True)
class Feature:
    """An input column and the steps that it passes through, in this order."""

    source: int
    is_indicator: bool = False  # Whether it is an imputer's missing-value indicator.
    imputer: Any = None
    encoder: Any = None
    categories: Any = None  # Those that the user gave to the encoder.
    sparse_thresholds: tuple[float, ...] = ()  # Of each enclosing ColumnTransformer.
    scalers: tuple[Any, ...] = ()


def trace_features(steps: list[Any], X: Any) -> list[Feature]:
    """Return the features that the steps output, in order."""
    return _trace_steps(steps, [Feature(i) for i in range(X.shape[1])], X)


def _trace_steps(steps: list[Any], features: list[Feature], X: Any) -> list[Feature]:
    for position, step in enumerate(steps):
        step_type = type(step)
        if step_type is Pipeline:
            require_plain_pipeline(step)
            features = _trace_steps([inner for _, inner in step.steps], features, X)
        elif step_type is ColumnTransformer:
            require(
                position == 0 and all(map(_is_untransformed, features)),
                "a ColumnTransformer follows another step",
            )
            features = _trace_branches(step, features, X)
        elif step_type is SimpleImputer:
            features = _trace_imputer(step, features)
        elif step_type is OneHotEncoder:
            features = _trace_encoder(step, features)
        elif not is_passthrough(step):
            reason = f"the step {step_type.__name__} is not supported"
            require(step_type in SCALER_CONSTRAINTS, reason)
            require_params(step, copy=is_bool, **SCALER_CONSTRAINTS[step_type])
            features = [replace(f, scalers=(*f.scalers, step)) for f in features]
    return features


def _trace_branches(step: Any, features: list[Feature], X: Any) -> list[Feature]:
    require_params(
        step,
        "remainder",
        transformers=lambda transformers: isinstance(transformers, list),
        sparse_threshold=in_range(0, 1),
        n_jobs=is_job_count,
        verbose_feature_names_out=is_bool,
    )
    try:
        branches = [
            (transformer, _select_columns(columns, features, X))
            for _, transformer, columns in step.transformers
        ]
    except (TypeError, ValueError, LookupError) as error:
        raise UnsupportedConfigurationError(
            "a ColumnTransformer's columns are not in X"
        ) from error
    require_valid_names([name for name, _, _ in step.transformers], step)
    used = {position for _, positions in branches for position in positions}
    branches.append((step.remainder, sorted(set(range(len(features))) - used)))
    return [
        replace(f, sparse_thresholds=(*f.sparse_thresholds, step.sparse_threshold))
        if f.encoder is not None
        else f
        for transformer, positions in branches
        if positions and not one_of("drop")(transformer)
        for f in _trace_steps([transformer], [features[i] for i in positions], X)
    ]


def _select_columns(columns: Any, features: list[Feature], X: Any) -> list[int]:
    """Return the positions among ``features`` that a column selection refers to."""
    sources = [feature.source for feature in features]
    names = get_column_names(X) or []
    if type(columns) is make_column_selector:
        require(sources == list(range(len(names))), "a nested step selects by dtype")
        columns = columns(X)
    # Any other function could select by value, which differs between resamples.
    require(not callable(columns), "a function selects the columns")
    if not isinstance(columns, slice):
        require(not isinstance(columns, str), "a single column is selected")
        columns = list(columns)
        if columns and all(isinstance(column, str) for column in columns):
            positions = {names[source]: i for i, source in enumerate(sources)}
            return [positions[column] for column in columns]
    return np.arange(len(features))[columns].tolist()


def _is_untransformed(feature: Feature) -> bool:
    return feature == Feature(feature.source)


def _trace_imputer(imputer: Any, features: list[Feature]) -> list[Feature]:
    require_params(
        imputer,
        missing_values=lambda value: isinstance(value, float) and np.isnan(value),
        strategy=one_of("mean", "median", "most_frequent", "constant"),
        fill_value=none_or(lambda v: isinstance(v, str) or in_range(-np.inf)(v)),
        **dict.fromkeys(["add_indicator", "keep_empty_features", "copy"], is_bool),
    )
    require(all(map(_is_untransformed, features)), "an imputer follows another step")
    outputs = [replace(feature, imputer=imputer) for feature in features]
    if imputer.add_indicator:
        outputs += [replace(feature, is_indicator=True) for feature in features]
    return outputs


def _trace_encoder(encoder: Any, features: list[Feature]) -> list[Feature]:
    is_fraction = in_range(1e-300, 1 - 1e-16)
    require_params(
        encoder,
        categories=lambda value: isinstance(value, list) or one_of("auto")(value),
        drop=one_of(None, "first", "if_binary"),
        handle_unknown=one_of("error", "ignore", "infrequent_if_exist"),
        min_frequency=none_or(lambda n: is_positive_integer(n) or is_fraction(n)),
        max_categories=none_or(is_positive_integer),
        dtype=one_of(*_ENCODER_DTYPES),
        sparse_output=is_bool,
    )
    for feature in features:
        strategy = getattr(feature.imputer, "strategy", None)
        require(
            not (feature.scalers or feature.encoder or feature.is_indicator)
            and strategy in (None, "most_frequent", "constant"),
            "an encoder gets values that an earlier step computes",
        )
    given = encoder.categories
    if not isinstance(given, list):
        given = [None] * len(features)
    require(len(given) == len(features), "an encoder's categories do not match X")
    return [
        replace(feature, encoder=encoder, categories=categories)
        for feature, categories in zip(features, given, strict=True)
    ]
