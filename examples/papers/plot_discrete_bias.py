"""
The bias of empirical risk in the discrete case
===============================================

Figure 1 of Nedel'ko's paper. A histogram classifier predicts the majority label
of each cell. With fair-coin labels its risk is 1/2, but its empirical risk is
lower, by a bias that depends on little but the number of rows per cell.
"""

# %%
# The exact bias, and the estimate of Vapnik and Chervonenkis
# -----------------------------------------------------------
import matplotlib.pyplot as plt
import numpy as np

from skbv.theory import capacity_ratio, discrete_bias, discrete_bias_limit, vc_bias

n_samples = np.arange(1, 201)
ratio = n_samples / 10
exact = [discrete_bias(10, N) for N in n_samples]
estimate = vc_bias([capacity_ratio(N, n_cells=10) for N in n_samples])

_, ax = plt.subplots(layout="constrained")
ax.plot(ratio, estimate, "--", label="Vapnik-Chervonenkis estimate")
ax.plot(ratio, discrete_bias_limit(ratio), label="exact, in the limit of many cells")
ax.plot(ratio[4::10], exact[4::10], "o", label="exact, 10 cells")
ax.set(xlabel="rows per cell, $M$", ylabel="bias of empirical risk, $S$", ylim=(0, 0.6))
ax.set_title("Histogram classifier, fair-coin labels")
ax.legend()
plt.show()

# %%
# Ten cells are already close to the limit. The estimate is too high throughout:
excess = estimate / exact
print(f"It is {excess.min():.2f} to {excess.max():.2f} times the exact bias.")
