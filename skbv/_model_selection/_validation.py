"""Checks of ``resampling`` that come before the first fit."""

from collections.abc import Sequence

from skbv._decomposition._methods import Method
from skbv._decomposition._scheme import check_scheme
from skbv._problem._problem import Problem
from skbv._utils._warnings import record_warnings


def check_resampling(problem: Problem, methods: Sequence[Method]) -> None:
    """Raise what the decomposition would raise for its arguments."""
    with record_warnings():  # The decomposition emits them again.
        check_scheme(problem, methods)
