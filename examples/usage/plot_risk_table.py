"""
A validation table with intervals
=================================

How good is a risk model that was fitted on 190 patients? :func:`~skbv.estimate_risk`
gives its discrimination, accuracy and calibration from one set of fits.
"""

# %%
# We predict malignancy from the ten measures of how much a tumor's cells vary, with
# a logistic regression that is barely penalized. A third of the patients form the
# sample. The others are kept aside, only to check the answer.
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbv import RiskDisplay, estimate_risk

features, is_benign = load_breast_cancer(return_X_y=True)
X, X_new, y, y_new = train_test_split(
    features[:, 10:20], 1 - is_benign, train_size=190, random_state=0
)
model = make_pipeline(StandardScaler(), LogisticRegression(alpha=0.01, max_iter=1000))
report = estimate_risk(
    model,
    X,
    y,
    methods=["empirical", "cv"],
    metric={"AUC": "roc_auc", "Brier": "brier", "slope": "calibration_slope"},
    random_state=0,
)
print(report)

# %%
# On its own rows the model has a slope above one. Held out it is below one, which
# suggests that the predicted risks are too extreme, though 190 patients cannot settle
# that. The dashed lines are the scores on the patients kept aside.
import matplotlib.pyplot as plt
from sklearn.metrics import brier_score_loss, roc_auc_score

model.fit(X, y)
risks = model.predict_proba(X_new)[:, 1]
log_odds = model.decision_function(X_new)
test_scores = {
    "AUC": roc_auc_score(y_new, risks),
    "Brier": brier_score_loss(y_new, risks),
    "slope": LogisticRegression(alpha=0).fit(log_odds[:, None], y_new).coef_.item(),
}
display = RiskDisplay.from_result(report)
for name, ax in display.axes_.items():
    ax.axvline(test_scores[name], color="#D55E00", linestyle="--")
plt.show()
