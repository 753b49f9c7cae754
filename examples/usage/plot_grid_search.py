"""
A grid search that prefers stable models
========================================

A scorer can weigh variance above bias, for when predictions should not jump each time
that the model is retrained.
"""

# %%
# The scorer resamples each fold's training rows, so it needs the data and the folds.
# ``"all"`` reports every term from the same fits. ``resampling="disjoint"`` gives the
# terms over new training sets. The default, the bootstrap, would take much of the
# variance of few neighbours for bias.
#
# Always pass ``error_score="raise"``: otherwise scikit-learn turns a scorer's error
# into a score of NaN.
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor

from skbv import make_bias_variance_scorer

X, y = load_diabetes(return_X_y=True)
grid = {"n_neighbors": [1, 2, 4, 8, 16, 32, 64]}

searches = {}
for weight in (1, 5):
    scorer = make_bias_variance_scorer(
        "all",
        variance_weight=weight,
        X=X,
        y=y,
        cv=3,
        resampling="disjoint",
        random_state=0,
    )
    searches[weight] = GridSearchCV(
        KNeighborsRegressor(),
        grid,
        scoring=scorer,
        cv=scorer.cv,
        refit="neg_error",
        error_score="raise",
    ).fit(X, y)
    print(f"variance_weight={weight}: {searches[weight].best_params_}")

# %%
# With the default weight of 1, the score is the mean error. A weight of 5 picks more
# neighbours, and pays for the lower variance with bias.
import matplotlib.pyplot as plt

_, ax = plt.subplots(layout="constrained")
k, results = grid["n_neighbors"], searches[1].cv_results_
ax.plot(
    k, -results["mean_test_neg_bias"], "s-", color="#0072B2", label="bias and noise"
)
ax.plot(k, -results["mean_test_neg_variance"], "^-", color="#E69F00", label="variance")
for (weight, search), style in zip(searches.items(), ["--", ":"], strict=True):
    best = search.best_params_["n_neighbors"]
    ax.axvline(best, color="black", linestyle=style, label=f"best at weight {weight}")
ax.set(xscale="log", xlabel="n_neighbors", ylabel="squared error", ylim=(0, None))
ax.set_xticks(k, labels=k)
ax.minorticks_off()
ax.legend(loc="lower center", ncols=2, bbox_to_anchor=(0.5, 1))
plt.show()
