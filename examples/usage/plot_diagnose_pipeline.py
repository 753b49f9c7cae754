"""
Diagnosing a model
==================

:func:`~skbv.diagnose` tells whether bias, variance or noise limits a model. It finds
out by trying remedies, and hands you the one to take.
"""

# %%
# We predict the progress of diabetes from ten measurements of each patient, with three
# nearest neighbours. A third of the patients are set aside, to check the advice later.
import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbv import DiagnosisDisplay, diagnose

X, y = load_diabetes(return_X_y=True, as_frame=True)
X, X_new, y, y_new = train_test_split(X, y, test_size=1 / 3, random_state=0)
model = make_pipeline(StandardScaler(), KNeighborsRegressor(3))
report = diagnose(model, X, y, random_state=0)
print(report)

# %%
# The model overfits: more neighbours help, and fewer hurt. The learning curve shows
# that a better model gains more here than many more patients would.
DiagnosisDisplay.from_result(report)
plt.show()

# %%
# Each remedy is an estimator that takes the same columns. The patients that we set
# aside confirm the advice.
better = report.remedies[report.advice].estimator
for name, each in {"before": model, "after": better}.items():
    error = mean_squared_error(y_new, each.fit(X, y).predict(X_new))
    print(f"{name}: {error:.0f}")
