"""
Is it worth labelling more, and how sure is the model?
======================================================

scikit-learn's diabetes table (Efron, Hastie, Johnstone and Tibshirani, 2004), with the younger patients as
the source and the older ones as the target.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes

from skda import AutoTransferRegressor, NeuralKernelRegressor, PooledRegressor
from skda.datasets import split_by_quantile
from skda.inspection import LabelCurveDisplay

table = split_by_quantile(*load_diabetes(return_X_y=True, scaled=False), n_domains=2, feature=0)
(X, X_target), (y, y_target) = ([array[table.domain == k] for k in (0, 1)] for array in (table.data, table.target))

models = {"target only": PooledRegressor(NeuralKernelRegressor(), 1), "AutoTransferRegressor": AutoTransferRegressor()}
LabelCurveDisplay.from_estimator(models, X, y, X_target=X_target, y_target=y_target, label_counts=[5, 15, 50, 120])

# %%
# With transfer from the source the curve is almost flat: 120 labels are hardly better than five. The prediction
# intervals show the variation that the features do not explain.
model = AutoTransferRegressor().fit(X, y, X_target=X_target[:20], y_target=y_target[:20])
predicted, (lower, upper), y_test = model.predict(X_target[20:]), model.predict_interval(X_target[20:]).T, y_target[20:]
_, ax = plt.subplots(layout="constrained")
ax.vlines(predicted, lower, upper, alpha=0.25, label="90% interval")
ax.plot(predicted, y_test, ".", color="black", label="true label")
ax.set(
    xlabel="Prediction from 20 labels",
    ylabel="Disease progression",
    title=f"{np.mean((lower < y_test) & (y_test < upper)):.0%} covered",
)
ax.legend()
