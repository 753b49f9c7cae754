"""
The bias of the best hyperplane
===============================

The first table and figure 2 of Nedel'ko's paper. Points are uniform on a cube,
labels are fair coins, and each trial finds the hyperplane with the fewest errors.
"""

# %%
# The table, beside the published values
# --------------------------------------
from skbv.theory import linear_bias

# The published bias, by number of features and number of rows.
published = {
    1: {3: 0.4, 5: 0.36, 10: 0.27, 20: 0.2, 50: 0.13, 100: 0.095},
    2: {4: 0.47, 10: 0.357, 20: 0.27, 50: 0.18, 100: 0.13},
    3: {5: 0.48, 10: 0.41, 20: 0.32, 50: 0.22, 100: 0.162},
    4: {6: 0.498, 10: 0.45, 20: 0.355, 50: 0.249},
    5: {7: 0.499, 10: 0.476, 20: 0.398, 50: 0.275},
}
results = {
    d: [linear_bias(d, N, random_state=0) for N in published[d]] for d in published
}

print("features  rows     M'   bias  standard error  published")
for d, row in results.items():
    for result in row:
        print(
            f"{d:8}{result.n_samples:6}{result.capacity_ratio:7.2f}{result.value:7.3f}"
            f"{result.standard_error:16.4f}{published[d][result.n_samples]:11.3f}"
        )

# %%
# Capacity is what counts
# -----------------------
# Against the number of rows per bit of capacity, hyperplanes of every dimension
# fall close to the curve of the histogram classifier.
import matplotlib.pyplot as plt
import numpy as np

from skbv.theory import capacity_ratio, discrete_bias_limit

n_samples = np.arange(1, 1500)
capacity = [capacity_ratio(N, n_cells=100) for N in n_samples]

_, ax = plt.subplots(layout="constrained")
ax.plot(capacity, discrete_bias_limit(n_samples / 100), "k", label="histogram, exact")
for (d, row), marker in zip(results.items(), "osD^v", strict=True):
    points = np.array([(result.capacity_ratio, result.value) for result in row])
    ax.plot(*points.T, marker, fillstyle="none", label=f"hyperplane, $d = {d}$")
ax.set(xscale="log", xlabel="rows per bit of capacity, $M'$", ylim=(0, 0.52))
ax.set(ylabel="bias of empirical risk, $S$", title="Two classifiers, one curve")
ax.set_xticks([1, 2, 3, 5, 10, 15], labels=[1, 2, 3, 5, 10, 15])
ax.legend()
plt.show()
