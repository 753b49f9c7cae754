"""The bundled Statlog (Landsat Satellite) data."""

import gzip
from importlib.resources import files

import numpy as np
from sklearn.utils import Bunch

_TRAINING_ROW_COUNT = 4435
_DESCRIPTION = """\
Statlog (Landsat Satellite), known as Satimage

Each row is a 3 x 3 patch of a Landsat image in four spectral bands (36 features,
0 to 255). Its label is the ground cover at the center, one of six classes. The
usual split is kept: 4435 training rows and 2000 test rows.

Source: UCI Machine Learning Repository, data set 146. Provided by Ashwin
Srinivasan, and labelled on site by Karen Hall.
"""


def load_satimage() -> Bunch:
    """Load the Satimage classification data, in its usual split.

    The data is data set 146 of the UCI Machine Learning Repository, provided by
    Ashwin Srinivasan and labelled on site by Karen Hall.

    Returns
    -------
    data : :class:`~sklearn.utils.Bunch`
        With ``X_train``, ``y_train``, ``X_test``, ``y_test`` and ``DESCR``. The
        labels are the names of the classes.

    Examples
    --------
    >>> from skbv.datasets import load_satimage
    >>> data = load_satimage()
    >>> data.X_train.shape, data.X_test.shape
    ((4435, 36), (2000, 36))
    """
    compressed = files("skbv.datasets").joinpath("satimage.csv.gz").read_bytes()
    lines = gzip.decompress(compressed).decode().splitlines()[1:]
    X = np.loadtxt(lines, delimiter=",", usecols=range(36))
    y = np.array([line.rpartition(",")[2] for line in lines])
    return Bunch(
        X_train=X[:_TRAINING_ROW_COUNT],
        y_train=y[:_TRAINING_ROW_COUNT],
        X_test=X[_TRAINING_ROW_COUNT:],
        y_test=y[_TRAINING_ROW_COUNT:],
        DESCR=_DESCRIPTION,
    )
