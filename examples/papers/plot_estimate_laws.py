"""
Empirical risk against leave-one-out
====================================

The second table and figures 3 and 4 of Nedel'ko's paper. Labels are fair coins,
so the true risk is 1/2. Leave-one-out is unbiased, but it varies at least twice
as much as the empirical risk does.
"""

# %%
# Exact deviations
# ----------------
# With :math:`\sqrt{N}` cells, the deviation of the empirical risk falls as
# :math:`N^{-0.5}`, and that of leave-one-out only as about :math:`N^{-0.4}`.
from skbv.theory import estimate_deviation

print("cells  rows  empirical    loo  empirical * N^0.5  loo * N^0.4")
for n_cells in [2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15, 17, 20]:
    N = n_cells**2
    std = estimate_deviation(n_cells, N)
    print(
        f"{n_cells:5}{N:6}{std.empirical:11.3f}{std.loo:7.3f}"
        f"{std.empirical * N**0.5:19.3f}{std.loo * N**0.4:13.3f}"
    )

# %%
# The laws for a histogram classifier
# -----------------------------------
# Leave-one-out counts a tie as half an error. For the plot, the probability of a
# half is shared between the whole numbers of errors on either side.
import matplotlib.pyplot as plt
import numpy as np

from skbv.theory import estimate_distribution


def plot_laws(laws, title):
    grid = np.linspace(0, 1, laws.n_samples + 1)
    _, ax = plt.subplots(layout="constrained")
    for name, law in ("empirical risk", laws.empirical), ("leave-one-out", laws.loo):
        nearness = 1 - abs(grid[:, np.newaxis] - law.values) * laws.n_samples
        heights = nearness.clip(min=0) @ law.probabilities
        label = f"{name}: mean {law.mean:.2f}, deviation {law.std:.3f}"
        ax.bar(grid, heights, width=0.9 / laws.n_samples, alpha=0.7, label=label)
    ax.axvline(0.5, ymax=0.78, color="k", linestyle=":", label="true risk")
    ax.set(xlabel="estimate of risk", ylabel="probability", title=title)
    ax.margins(y=0.3)
    ax.legend(loc="upper right")
    plt.show()


plot_laws(estimate_distribution(15, 30), "Histogram of 15 cells, 30 rows: exact")

# %%
# The laws for the best hyperplane
# --------------------------------
# Each trial takes 31 exact fits. Raise ``n_trials`` for a smoother picture.
from skbv.theory import ExactLinearClassifier, simulate_distribution

laws = simulate_distribution(
    ExactLinearClassifier(), 3, 30, n_trials=200, random_state=0
)
plot_laws(laws, f"Best hyperplane, 3 features, 30 rows: {laws.n_trials} trials")
