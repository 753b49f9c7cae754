"""
Noise, when the truth is known
==============================

Labels alone cannot tell noise from bias, so bias normally includes it. In a
simulation, ``truth`` separates the two.
"""

# %%
# The replicates are fitted once, and decomposed twice.
import matplotlib.pyplot as plt
from sklearn.svm import SVR

from skbv import BiasVarianceEstimator, DecompositionDisplay
from skbv.datasets import make_noisy_regression

problem = {"n_features": 5, "noise": 3.0}
X, y, _ = make_noisy_regression(400, **problem, random_state=0)
X_test, y_test, truth = make_noisy_regression(1000, **problem, random_state=1)

model = BiasVarianceEstimator(SVR(C=10), n_resamples=50, random_state=0).fit(X, y)
results = {
    "without truth": model.decompose_(X_test, y_test),
    "with truth": model.decompose_(X_test, y_test, truth=truth),
}
print(results["with truth"])

# %%
# Without ``truth``, bias seems to dominate, which suggests a more flexible model. With
# it, most of that bias turns out to be noise, near the 3² = 9 that we put in. No model
# can remove that. The error shifts a little too, as it is now the error expected over
# the noise, and not the error on these particular targets.
DecompositionDisplay.from_result(results)
plt.show()
