"""
Where a model fails, and why
============================

A model's error is seldom spread evenly. Splitting it by segment shows where it is high,
and whether bias or variance is to blame there, which decides the remedy.
"""

# %%
# A tree tells six kinds of ground cover from satellite pixels. Each pixel is evaluated
# out of bag, by the replicates of the tree that were not fitted on it.
import matplotlib.pyplot as plt
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from skbv import DecompositionDisplay, bias_variance
from skbv.datasets import load_satimage

data = load_satimage()
X, y = data.X_train, data.y_train
result = bias_variance(
    DecisionTreeClassifier(), X, y, n_resamples="auto", random_state=0
)

# %%
# Segments can be any labels that you have, such as the classes themselves.
DecompositionDisplay.from_result(result.by(y))
plt.show()

# %%
# Or let skbv look for them. The columns need only describe the rows, so four readable
# ones will do: the spectral bands of the pixel at the centre of each patch.
bands = pd.DataFrame(X[:, 16:20], columns=[f"band {n}" for n in range(1, 5)])
segments = result.find_segments(bands)
DecompositionDisplay.from_result(segments)
plt.show()

# %%
# Where variance is the cause, averaging many trees should help. A forest, scored on the
# same segments, shows whether it does.
from sklearn.ensemble import RandomForestClassifier

forest = bias_variance(
    RandomForestClassifier(n_estimators=10), X, y, n_resamples=24, random_state=0
)
for rule, segment in segments.items():
    before, after = (each.by(segment.mask)[True].error for each in (result, forest))
    print(f"{rule}: {before:.2f} for the tree, {after:.2f} for the forest")
