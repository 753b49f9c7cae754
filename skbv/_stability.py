"""How much each row's prediction varies between resamples of the training set."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from skbv._data._frames import get_index
from skbv._data._predictions import Predictions
from skbv._data._rows import count_rows, take_rows
from skbv._engine._stored import StoredReplicates
from skbv._estimators._fitted import FittedReplicate
from skbv._estimators._responses import get_available_responses
from skbv._utils._blocks import iter_blocks
from skbv._utils._notes import Note
from skbv._utils._result import Result

_BLOCK_ELEMENTS = 2**21
_ROW_FIELDS = ("prediction", "lower", "upper", "deviation", "flip_rate")


@dataclass(frozen=True, repr=False, eq=False)
class Stability(Result):
    """How far each prediction would move, were the model fitted on resampled rows.

    Under ``resampling="seed"``, it is how far they would move with another seed.

    The range is that of the *prediction*. It is not a range for the outcome, which
    also holds noise and the model's bias.

    Attributes
    ----------
    prediction : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        That of the model fitted on all rows. For two classes it is the probability of
        the second, and for more that of the predicted class.
    lower, upper : ndarray
        The quantiles that enclose ``confidence_level`` of the replicates' values.
    deviation : ndarray
        The replicates' mean absolute distance from ``prediction``.
    flip_rate : ndarray
        The fraction of replicates whose label differs from the model's. It is NaN for
        a regressor without a ``threshold``.
    churn : float
        The fraction of labels on which two replicates disagree, or NaN likewise.
    response_method : str
        Where the values come from. Without ``predict_proba``, two classes use
        ``"decision_function"``. Failing that it is ``"predict"``, and a class's
        probability is 1 if it is predicted and otherwise 0.
    threshold : float or None
        The value from which a label is positive, if one was given.
    confidence_level : float
        The fraction of replicates between ``lower`` and ``upper``.
    n_resamples : int
        The number of replicates.
    notes : tuple of str
        The remarks under the printed table.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from skbv import BiasVarianceEstimator
    >>> X, y = load_iris(return_X_y=True)
    >>> model = BiasVarianceEstimator(DecisionTreeClassifier(), random_state=0)
    >>> stability = model.fit(X, y).predict_stability(X[[0, 70]])
    >>> stability.flip_rate.round(1)
    array([0. , 0.3])
    """

    prediction: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    deviation: np.ndarray
    flip_rate: np.ndarray
    churn: float
    response_method: str
    threshold: float | None
    confidence_level: float
    n_resamples: int
    notes: Sequence[str]
    _index: Any

    _max_printed_rows = 10
    _pointwise_fields = _ROW_FIELDS
    _interval_center = "prediction"

    def to_frame(self) -> Any:
        """Return a DataFrame of the per-row fields, with the index of ``X``."""
        frame = super().to_frame()
        return frame if self._index is None else frame.set_axis(self._index)

    def _get_columns(self) -> dict[str, Any]:
        table: dict[str, Any] = {"row": range(len(self.prediction))}
        for name in _ROW_FIELDS:
            if (values := getattr(self, name)).ndim == 1:
                table[name] = values
            else:
                table |= {f"{name}_{j}": output for j, output in enumerate(values.T)}
        return table

    def _get_printed_columns(self) -> dict[str, Any]:
        table = self._get_columns()
        if self._index is not None:
            table["row"] = self._index.tolist()
        if np.isnan(self.churn):
            return {k: v for k, v in table.items() if not k.startswith("flip_rate")}
        return table

    def _get_notes(self) -> list[str]:
        return list(self.notes)


@dataclass(frozen=True)
class _ResponseReader:
    """Derives each row's value and label from a model's responses."""

    response: str
    class_count: int | None
    threshold: float | None

    @property
    def responses(self) -> list[str]:
        if self.class_count is None or self.threshold is not None:
            return [self.response]
        return list(dict.fromkeys([self.response, "predict"]))

    def get_values(
        self, predictions: Predictions, codes: np.ndarray | int
    ) -> np.ndarray:
        """Return each row's value. A probability is that of the class in ``codes``."""
        output = predictions[self.response]
        if self.response == "predict_proba":
            return output[np.arange(len(output)), codes]
        is_label = self.response == "predict" and self.class_count is not None
        return output == codes if is_label else output

    def get_labels(self, predictions: Predictions) -> np.ndarray | None:
        if self.threshold is not None:
            return self.get_values(predictions, 1) >= self.threshold
        return None if self.class_count is None else predictions["predict"]


def measure_stability(
    model: FittedReplicate,
    replicates: StoredReplicates,
    X: Any,
    threshold: Any,
    confidence_level: Any,
    n_jobs: int | None,
) -> Stability:
    """Compare the replicates' predictions with those of the fit on all rows."""
    check_scalar(
        confidence_level,
        "confidence_level",
        Real,
        min_val=0,
        max_val=1,
        include_boundaries="neither",
    )
    reader = _make_reader(model, replicates.output_count, threshold)
    quantiles = [(1 - confidence_level) / 2, (1 + confidence_level) / 2]
    blocks = []
    row_size = len(replicates) * replicates.output_count
    for block in iter_blocks(count_rows(X), row_size, _BLOCK_ELEMENTS):
        X_block = take_rows(X, block)
        full_fit = {
            name: model.predict_response(X_block, name)[0, 0]
            for name in reader.responses
        }
        for rows, predictions in replicates.iter_predictions(
            X_block, reader.responses, n_jobs
        ):
            reference = {name: values[rows] for name, values in full_fit.items()}
            blocks.append(
                _compute_row_statistics(reader, reference, predictions, quantiles)
            )
    fields = {name: np.concatenate([b[name] for b in blocks]) for name in blocks[0]}
    churn = float(fields.pop("churn").mean())
    summary = (
        f"The range holds the middle {100 * confidence_level:g}% of the predictions of "
        f"{len(replicates)} replicates. It is not a range for the outcome."
    )
    notes = [
        Note("summary", summary),
        *_make_notes(reader, model.classes, churn),
        *replicates.run.get_notes(),
    ]
    return Stability(
        **fields,
        churn=churn,
        response_method=reader.response,
        threshold=reader.threshold,
        confidence_level=float(confidence_level),
        n_resamples=len(replicates),
        notes=notes,
        _index=get_index(X),
    )


def _make_reader(
    model: FittedReplicate, output_count: int, threshold: Any
) -> _ResponseReader:
    class_count = None if model.classes is None else len(model.classes)
    available = get_available_responses(model.estimator) if class_count else ()
    response = "predict"
    if "predict_proba" in available:
        response = "predict_proba"
    elif "decision_function" in available and class_count == 2:
        response = "decision_function"
    if threshold is None:
        return _ResponseReader(response, class_count, None)
    if not isinstance(threshold, Real) or not np.isfinite(float(threshold)):
        raise ValueError(
            f"threshold must be a finite number or None; got {threshold!r}."
        )
    if class_count is not None and (class_count != 2 or response == "predict"):
        raise ValueError(
            "threshold requires two classes, and predict_proba or decision_function; "
            f"got a model with {class_count} classes and {', '.join(available)}. Omit "
            "threshold to compare the predicted labels."
        )
    if class_count is None and output_count > 1:
        raise ValueError(f"threshold requires one output; got {output_count}. Omit it.")
    if response == "predict_proba" and not 0 <= float(threshold) <= 1:
        raise ValueError(
            f"threshold must be a probability in [0, 1]; got {threshold!r}."
        )
    return _ResponseReader(response, class_count, float(threshold))


def _compute_row_statistics(
    reader: _ResponseReader,
    full_fit: Predictions,
    replicates: list[Predictions],
    quantiles: list[float],
) -> dict[str, np.ndarray]:
    """Return the fields of the result, and the churn, for each row of a block."""
    codes = 1 if reader.class_count in (None, 2) else full_fit["predict"]
    prediction = reader.get_values(full_fit, codes).astype(float)
    values = np.array([reader.get_values(each, codes) for each in replicates], float)
    if not (np.isfinite(values).all() and np.isfinite(prediction).all()):
        raise ValueError(
            "The predictions of the model or of a replicate contain NaN or infinity. "
            "Look for missing values in X, or for a fit that diverges."
        )
    deviation = np.abs(values - prediction).mean(axis=0)
    lower, upper = np.quantile(values, quantiles, axis=0, overwrite_input=True)
    flip_rate = churn = np.full(prediction.shape, np.nan)
    if (label := reader.get_labels(full_fit)) is not None:
        labels = np.array([reader.get_labels(each) for each in replicates])
        flip_rate = np.mean(labels != label, axis=0)
        votes = np.zeros((len(label), reader.class_count or 2), dtype=np.int64)
        np.add.at(votes, (np.arange(len(label)), labels.astype(np.intp)), 1)
        # The fraction of the pairs of distinct replicates that disagree.
        pair_count = len(replicates) * (len(replicates) - 1)
        churn = 1 - np.sum(votes * (votes - 1), axis=1) / pair_count
    fields = [prediction, lower, upper, deviation, flip_rate, churn]
    return dict(zip([*_ROW_FIELDS, "churn"], fields, strict=True))


def _make_notes(
    reader: _ResponseReader, classes: np.ndarray | None, churn: float
) -> list[Note]:
    notes = []
    if classes is not None:
        name = repr(classes.tolist()[1]) if len(classes) == 2 else "the predicted class"
        meaning = {
            "predict_proba": f"the probability of {name}",
            "decision_function": f"the decision function, which rises for {name}",
            "predict": f"1 for {name} and otherwise 0, as there are no probabilities",
        }[reader.response]
        notes.append(Note("response", f"The prediction is {meaning}."))
    if not np.isnan(churn):
        suffix = "" if reader.threshold is None else f" at {reader.threshold:g}"
        message = (
            f"Churn: two replicates disagree on {churn:.1%} of the labels{suffix}."
        )
        notes.append(Note("churn", message))
    return notes
