"""
Which predictions would change on retraining
============================================

Two models can be about equally accurate, and yet one of them may give a patient another
diagnosis each time it is retrained. ``predict_stability`` shows this without labels.
"""

# %%
# The wrapper keeps replicates of the model, fitted on resampled rows. Here a
# tumour is referred once its probability of being malignant reaches 0.2.
import matplotlib.pyplot as plt
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbv import BiasVarianceEstimator, StabilityDisplay

X, is_benign = load_breast_cancer(return_X_y=True, as_frame=True)
X_train, X_new, y_train, _ = train_test_split(
    X, is_benign == 0, train_size=200, random_state=0
)
models = {
    "logistic regression": make_pipeline(StandardScaler(), LogisticRegression()),
    "small forest": RandomForestClassifier(n_estimators=20),
}
results = {
    name: BiasVarianceEstimator(model, n_resamples=50, random_state=0)
    .fit(X_train, y_train)
    .predict_stability(X_new, threshold=0.2)
    for name, model in models.items()
}

# %%
# Where a bar crosses the dotted threshold, the referral depends on which patients
# happened to be in the training set.
_, axes = plt.subplots(1, 2, figsize=(10, 5.5), layout="constrained")
for ax, (name, stability) in zip(axes, results.items(), strict=True):
    StabilityDisplay.from_result(stability, ax=ax)
    ax.set_title(name)
plt.show()

# %%
# These are the patients whose referral is least certain, under their own index.
frame = results["logistic regression"].to_frame()
print(frame.nlargest(5, "flip_rate").round(2))
