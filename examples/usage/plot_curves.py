"""
Curves over a parameter and over the number of rows
===================================================

How do bias and variance trade off as a model gets more flexible, and which of them
would more rows remove? The data is scikit-learn's diabetes set of 442 patients.
"""

# %%
# Along a parameter
# -----------------
# A deeper tree soon stops losing bias, while its variance keeps growing. The bias that
# remains includes the noise, which no model can remove.
import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

from skbv import CurveDisplay, compare

X, y = load_diabetes(return_X_y=True)
CurveDisplay.from_estimator(
    DecisionTreeRegressor(),
    X,
    y,
    param_name="max_depth",
    param_range=[1, 2, 3, 4, 6, 8],
    random_state=0,
)

# %%
# Along the number of rows
# ------------------------
# Ridge's variance falls in step with the rows, and little of it is left at the full
# size. So more patients would hardly help it. A full tree keeps its variance.
models = {"ridge": Ridge(0.01), "full tree": DecisionTreeRegressor()}
_, axes = plt.subplots(1, 2, figsize=(11, 4.5), sharey=True, layout="constrained")
for ax, (name, model) in zip(axes, models.items(), strict=True):
    CurveDisplay.from_estimator(model, X, y, ax=ax, random_state=0)
    ax.set_title(name)
plt.show()

# %%
# Which model is better?
# ----------------------
# Cross-validation on shared folds ranks the models, and the terms tell why they differ.
models["shallow tree"] = DecisionTreeRegressor(max_depth=2)
print(compare(models, X, y, random_state=0))
