"""
The largest bias at a given empirical risk
==========================================

Formula 1 of Nedel'ko's paper. A histogram classifier shows a low empirical risk.
On average, and under the worst distribution, how much higher is its true risk?
"""

# %%
# The maximal bias
# ----------------
# It peaks at the uniform distribution, where the risk reaches 1/2. The true maximum
# lies in the band between the bias attained and the upper bound.
import matplotlib.pyplot as plt
import numpy as np

from skbv.theory import discrete_bias, max_bias

n_cells = 10
_, ax = plt.subplots(layout="constrained")
for n_samples in [10, 20, 50, 200]:
    uniform = 0.5 - discrete_bias(n_cells, n_samples)
    risks = uniform * np.linspace(0, 1, 16)
    results = [max_bias(risk, n_cells, n_samples) for risk in risks]
    attained, upper = np.array([(result.value, result.upper) for result in results]).T
    (line,) = ax.plot(risks, attained, "o-", markevery=[-1], label=f"{n_samples} rows")
    ax.fill_between(risks, attained, upper, color=line.get_color(), alpha=0.3, lw=0)
ax.plot([0.12, 0.5], [0.38, 0], "k:", label="risk 1/2")
ax.set(
    xlabel="expected empirical risk",
    ylabel="maximal bias",
    xlim=(0, 0.5),
    ylim=(0, 0.38),
)
ax.set_title(f"Histogram of {n_cells} cells; bands reach the upper bound")
ax.legend()
plt.show()

# %%
# The worst distribution
# ----------------------
# It is not uniform. Light cells with fair-coin labels make all the errors, and one
# heavy cell of a single class holds the rest of the mass.
result = max_bias(0.1, n_cells, n_samples=50)
print(result, result.distribution, sep="\n\n")
