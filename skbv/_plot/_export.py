"""The figure that ``to_html`` embeds for each type of result."""

from functools import partial
from io import BytesIO
from typing import Any

from skbv._decomposition._decomposition import Decomposition
from skbv._decomposition._ensemble import EnsembleDecomposition
from skbv._decomposition.segments._results import Segments
from skbv._diagnosis._report import Diagnosis
from skbv._model_selection._comparison import Comparison
from skbv._model_selection._curves import Curve
from skbv._plot._curve import CurveDisplay
from skbv._plot._decomposition import DecompositionDisplay
from skbv._plot._diagnosis import DiagnosisDisplay
from skbv._plot._display import Display, import_pyplot
from skbv._plot._risk import RiskDisplay
from skbv._plot._stability import StabilityDisplay
from skbv._risk._calibration_curve import CalibrationCurve
from skbv._risk._report import GroupScores, RiskReport
from skbv._stability import Stability
from skbv._utils._html import render_figure

_DISPLAY_BY_RESULT: dict[type, type[Display]] = {
    CalibrationCurve: RiskDisplay,
    Comparison: DecompositionDisplay,
    Curve: CurveDisplay,
    Decomposition: DecompositionDisplay,
    Diagnosis: DiagnosisDisplay,
    EnsembleDecomposition: DecompositionDisplay,
    GroupScores: RiskDisplay,
    RiskReport: RiskDisplay,
    Segments: DecompositionDisplay,
    Stability: StabilityDisplay,
}


def register_displays() -> None:
    for result_type, display_type in _DISPLAY_BY_RESULT.items():
        render_figure.register(result_type, partial(_render_png, display_type))


def _render_png(display_type: type[Display], result: Any) -> bytes | None:
    if isinstance(result, Segments) and not result:
        return None
    figure = display_type.from_result(result).figure_
    import_pyplot().close(figure)
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=150)
    return buffer.getvalue()
