"""
Bagging, boosting and one tree
==============================

Both ensembles beat a single tree, but they start from opposite ends. Bagging averages
deep trees to shed their variance. Boosting adds up stumps to shed their bias.
"""

# %%
# :func:`~skbv.compare` fits every model on the same resamples. The data is simulated,
# so ``truth`` can take the noise out of the bias.
import matplotlib.pyplot as plt
from sklearn.ensemble import BaggingRegressor, GradientBoostingRegressor
from sklearn.tree import DecisionTreeRegressor

from skbv import DecompositionDisplay, bias_variance, compare, decompose_ensemble
from skbv.datasets import make_noisy_regression

X, y, truth = make_noisy_regression(300, n_features=5, random_state=0)
models = {
    "deep tree": DecisionTreeRegressor(),
    "20 deep trees, bagged": BaggingRegressor(n_estimators=20),
    "stump": DecisionTreeRegressor(max_depth=1),
    "100 stumps, boosted": GradientBoostingRegressor(max_depth=1, learning_rate=0.3),
}
options = {"truth": truth, "n_resamples": 25, "random_state": 0}
comparison = compare(models, X, y, **options)
print(comparison)

DecompositionDisplay.from_result(comparison)
plt.show()

# %%
# Inside the bag
# --------------
# :func:`~skbv.decompose_ensemble` gives the bias and variance of the *members*. Each
# bagged tree is worse than the single tree, as it sees fewer distinct rows. But the
# trees disagree, and that diversity is subtracted from their error. These terms are
# over bootstrap replicates, so we decompose the single tree in the same way.
inside = decompose_ensemble(models["20 deep trees, bagged"], X, y, **options)
single = bias_variance(models["deep tree"], X, y, **options)

DecompositionDisplay.from_result({"deep tree": single, "20 deep trees, bagged": inside})
plt.show()
