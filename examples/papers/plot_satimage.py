"""
Seven decompositions on Satimage
================================

"Error decomposition in aggregated discriminant models" fits 100 bootstrap trees to
the Satimage data, and decomposes their test error in seven ways. This reproduces
its table and its figure, from one set of fits.
"""

# %%
# The paper's trees come from R's rpart, which prunes on misclassified rows.
# scikit-learn's ``ccp_alpha`` prunes on impurity, so we prune by hand.
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.tree import DecisionTreeClassifier


class RpartTree(ClassifierMixin, BaseEstimator):
    """A tree in which each leaf costs ``cp`` times the errors at the root."""

    def __init__(self, cp=0.01, random_state=None):
        self.cp = cp
        self.random_state = random_state

    def fit(self, X, y):
        self.grown_ = DecisionTreeClassifier(
            min_samples_split=20, min_samples_leaf=7, random_state=self.random_state
        ).fit(X, y)
        self.classes_, tree = self.grown_.classes_, self.grown_.tree_
        errors = tree.n_node_samples * (1 - tree.value[:, 0].max(axis=1))
        cost = errors + self.cp * errors[0]
        children = np.column_stack([tree.children_left, tree.children_right])
        branches = np.flatnonzero(tree.children_left >= 0)  # Parents come first.
        is_cut = np.zeros(tree.node_count, dtype=bool)
        for node in branches[::-1]:
            is_cut[node] = cost[node] <= cost[children[node]].sum()
            cost[node] = min(cost[node], cost[children[node]].sum())
        self.votes_ = tree.value[:, 0].argmax(axis=1)
        for node in branches:
            if is_cut[node]:
                self.votes_[children[node]] = self.votes_[node]
                is_cut[children[node]] = True
        return self

    def predict(self, X):
        return self.classes_[self.votes_[self.grown_.apply(X)]]


# %%
# The table
# ---------
# The paper makes no correction for the finite number of trees, so neither do we.
from skbv import BiasVarianceEstimator
from skbv.datasets import load_satimage

PUBLISHED = {  # Bias, variance and error.
    "general": (0.214, 0.071, 0.206),
    "kong_dietterich": (0.214, -0.008, 0.206),
    "tibshirani_vote": (0.071, 0.135, 0.206),
    "kohavi_wolpert": (0.154, 0.052, 0.206),
    "breiman_1996": (0.184, 0.022, 0.206),
    "breiman_2000": (0.165, 0.041, 0.206),
    "domingos": (0.214, -0.008, 0.206),
}

data = load_satimage()
model = BiasVarianceEstimator(RpartTree(), oob=False, debias=False, random_state=0)
model.fit(data.X_train, data.y_train)
results = {
    method: model.decompose_(data.X_test, data.y_test, method=method)
    for method in PUBLISHED
}

print(f"{'':16}{'bias (paper)':>17}{'variance (paper)':>18}{'error (paper)':>17}")
for method, result in results.items():
    terms = (result.bias, result.variance, result.error)
    pairs = zip(terms, PUBLISHED[method], strict=True)
    print(f"{method:16}", *(f"{ours:7.3f} ({paper:6.3f})" for ours, paper in pairs))

# %%
# The figure
# ----------
# The error is the same in every row, yet the definitions disagree on its cause.
import matplotlib.pyplot as plt

from skbv import DecompositionDisplay

DecompositionDisplay.from_result(results)
plt.show()
