"""
Bias, variance and noise in one picture
=======================================

In a simulation we can do what real life forbids: draw many training sets, and fit a
model on each. :func:`~skbv.decompose` then splits the error of those predictions.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.neighbors import KNeighborsRegressor

from skbv import decompose

rng = np.random.default_rng(0)


def draw(n_rows):
    x = np.sort(rng.uniform(0, 6, n_rows))
    return x[:, None], np.sin(x) + rng.normal(0, 0.3, n_rows)


training_sets = [draw(40) for _ in range(30)]
X_test, y_test = draw(2000)
x, truth = X_test[:, 0], np.sin(X_test[:, 0])

figure, axes = plt.subplots(1, 3, figsize=(9, 3.6), sharey=True, layout="constrained")
for ax, k, name in zip(
    axes, [30, 5, 1], ["Too rigid", "About right", "Too flexible"], strict=True
):
    predictions = np.array(
        [KNeighborsRegressor(k).fit(*rows).predict(X_test) for rows in training_sets]
    )
    terms = decompose(y_test, predictions, truth=truth, debias=True)
    ax.plot(*training_sets[0], ".", color="#777777", label="one training set")
    ax.plot(x, predictions.T, color="#E69F00", alpha=0.2, linewidth=0.8)
    ax.plot([], color="#E69F00", label="a model for each training set")
    ax.plot(x, predictions.mean(axis=0), color="#0072B2", label="their mean")
    ax.plot(x, truth, "--", color="black", label="the truth")
    ax.set_title(f"{name}: {k}-NN")
    ax.set_xlabel(
        f"squared bias {terms.bias:z.2f}, variance {terms.variance:.2f},\n"
        f"noise {terms.noise:.2f}"
    )
    ax.set(xticks=[], yticks=[])
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
plt.show()
