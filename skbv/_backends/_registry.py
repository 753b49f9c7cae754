"""The fast paths for single estimators. A new one is one file, listed here."""

from skbv._backends._base import Backend, VectorizedBackend
from skbv._backends._kernel_ridge import KernelRidgeBackend
from skbv._backends._neighbors import NeighborsBackend
from skbv._backends._rounds import BoostingRoundsBackend
from skbv._backends._stages import StagedBoostingBackend
from skbv._backends._svm import RBFKernelBackend, SupportVectorBackend
from skbv._backends._trees import WeightedTreeBackend
from skbv._backends.bayes._discrete import (
    BernoulliNBBackend,
    ComplementNBBackend,
    MultinomialNBBackend,
)
from skbv._backends.bayes._gaussian import GaussianNBBackend
from skbv._backends.linear._lasso import LassoBackend
from skbv._backends.linear._logistic import LogisticBackend
from skbv._backends.linear._ridge import RidgeBackend
from skbv._backends.linear._ridge_leave_one_out import RidgeLeaveOneOutBackend

_GENERAL_BACKENDS: list[type[VectorizedBackend]] = [
    LassoBackend,
    LogisticBackend,
    NeighborsBackend,
    GaussianNBBackend,
    MultinomialNBBackend,
    ComplementNBBackend,
    BernoulliNBBackend,
]
VECTORIZED_BACKENDS = [*_GENERAL_BACKENDS, RidgeBackend]
LEAVE_ONE_OUT_BACKENDS = [
    *_GENERAL_BACKENDS,
    RidgeLeaveOneOutBackend,
    KernelRidgeBackend,
    SupportVectorBackend,
]
PER_REPLICATE_BACKENDS: list[type[Backend]] = [
    RBFKernelBackend,
    WeightedTreeBackend,
    StagedBoostingBackend,
    BoostingRoundsBackend,
]
