"""
Which rows are unstable
=======================

Every term is a mean over rows, and ``pointwise`` holds each row's value. It shows
where a prediction depends on which training set was drawn.
"""

# %%
# Each row is evaluated out of bag, by the replicates that were not fitted on it.
import numpy as np
from sklearn.tree import DecisionTreeClassifier

from skbv import bias_variance
from skbv.datasets import make_noisy_classification

X, y, _ = make_noisy_classification(500, n_features=2, class_sep=3.5, random_state=0)
result = bias_variance(DecisionTreeClassifier(), X, y, random_state=0)
variance, bias = result.pointwise["variance"], result.pointwise["bias"]

shakiest = np.argsort(variance)[::-1][:100]
share = variance[shakiest].sum() / variance.sum()
print(f"A fifth of the rows hold {share:.0%} of the variance.")
print("The five least stable:", shakiest[:5])

# %%
# Variance gathers along the borders between the classes. Bias, which includes noise,
# marks the rows that most replicates get wrong. Most of those lie among the other
# class, so in real data their labels would be the first to check.
import matplotlib.pyplot as plt

figure, axes = plt.subplots(
    1, 3, figsize=(10, 3.3), sharex=True, sharey=True, layout="constrained"
)
for label, marker, color in [(0, "o", "#CC79A7"), (1, "^", "#009E73")]:
    axes[0].scatter(*X[y == label].T, s=12, marker=marker, color=color, label=label)
axes[0].legend(loc="upper left", handletextpad=0)
axes[0].set(title="labels", xlabel="first feature", ylabel="second feature")
for ax, term, colors in [(axes[1], "variance", "Oranges"), (axes[2], "bias", "Blues")]:
    values = result.pointwise[term]
    order = np.argsort(values)  # High values are drawn on top.
    points = ax.scatter(
        *X[order].T, c=values[order], s=18, cmap=colors, edgecolors="grey", lw=0.3
    )
    ax.set(title=term, xlabel="first feature")
    figure.colorbar(points)
plt.show()
