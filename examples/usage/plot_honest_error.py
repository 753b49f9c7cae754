"""
Honest error on 100 rows
========================

With 100 rows, a test set is too costly to spare and too small to trust.
:func:`~skbv.estimate_risk` estimates the error on new rows from the training rows.
"""

# %%
# The data is simulated, so 20,000 further rows can tell us the right answer.
from sklearn.svm import SVC

from skbv import RiskDisplay, estimate_risk
from skbv.datasets import make_noisy_classification

X, y, _ = make_noisy_classification(100, class_sep=3.0, random_state=0)
X_new, y_new, _ = make_noisy_classification(20_000, class_sep=3.0, random_state=1)

model = SVC(C=10)
methods = ["empirical", "cv", "loo", "oob", "632", "632+"]
report = estimate_risk(model, X, y, methods=methods, random_state=0)
true_error = 1 - model.fit(X, y).score(X_new, y_new)
print(report)
print(f"Error on new rows: {true_error:.3f}")

# %%
# The model fits every training row, so its empirical error says nothing. That zero
# also drags ``"632"`` down, which ``"632+"`` partly corrects. The interval of ``"cv"``
# holds the answer. Mind its width: 100 rows leave any estimate uncertain by several
# points.
import matplotlib.pyplot as plt

display = RiskDisplay.from_result(report)
display.ax_.axvline(true_error, color="#D55E00", linestyle="--", label="on new rows")
display.ax_.legend(loc="lower left")
plt.show()
