"""
What can I do with no target label at all?
==========================================

If only the features have shifted, importance weights make a simple model fit where the target rows are.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import LinearRegression

from skda import KMMRegressor
from skda.inspection import SourceWeightsDisplay

rng = np.random.default_rng(0)
X, X_target = rng.normal(1, 0.5, (1500, 1)), rng.normal(1.9, 0.25, (200, 1))
y = np.sinc(X[:, 0]) + 0.1 * rng.normal(size=1500)

model = KMMRegressor(LinearRegression()).fit(X, y, X_target=X_target)

_, (fit_ax, weights_ax) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
grid = np.linspace(0, 2.6, 2)[:, None]
fit_ax.scatter(X, y, s=3 + 2 * model.source_weights_, color="gray", alpha=0.5, label="source, sized by weight")
fit_ax.plot(X_target, np.sinc(X_target), ".", color="tab:green", label="target (labels unseen)")
fit_ax.plot(grid, LinearRegression().fit(X, y).predict(grid), label="unweighted")
fit_ax.plot(grid, model.predict(grid), label="KMMRegressor")
fit_ax.set(xlabel="x", ylabel="y")
fit_ax.legend()
SourceWeightsDisplay.from_estimator(model, ax=weights_ax).ax_.set_yscale("log")
