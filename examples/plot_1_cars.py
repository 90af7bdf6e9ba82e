"""
Does a model of American cars help with Japanese ones?
======================================================

Fuel economy of 245 American cars is the source. Of 79 Japanese cars, 10 are labelled and the rest are the
test. The table is the StatLib cars data, as shipped in the ``vega_datasets`` package.
"""

import matplotlib.pyplot as plt
import numpy as np
from vega_datasets import local_data

from skda import AutoTransferRegressor, NetworkRegressor, PooledRegressor, WANNRegressor

cars = local_data.cars().dropna()
cars["Year"] = cars["Year"].dt.year
X, y = cars.drop(columns=["Name", "Origin", "Miles_per_Gallon"]), cars["Miles_per_Gallon"]
source, target = cars.index[cars["Origin"] == "USA"], cars.index[cars["Origin"] == "Japan"]

models = {
    "source only": PooledRegressor(NetworkRegressor(), target_weight=0),
    "target only": PooledRegressor(NetworkRegressor(), target_weight=1),
    "pooled": NetworkRegressor(),
    "WANNRegressor": WANNRegressor(),
    "AutoTransferRegressor": AutoTransferRegressor(),
}

# %%
# The error depends strongly on which ten cars are labelled, so they are drawn ten times.
errors = {name: [] for name in models}
for seed in range(10):
    labelled, test = np.split(np.random.default_rng(seed).permutation(target), [10])
    for name, model in models.items():
        model.fit(X.loc[source], y[source], X_target=X.loc[labelled], y_target=y[labelled])
        errors[name].append(np.sqrt(np.mean((model.predict(X.loc[test]) - y[test]) ** 2)))

print("Error on Japanese cars (RMSE in miles per gallon, mean of 10 draws)")
for name, model_errors in errors.items():
    print(f"{name:24}{np.mean(model_errors):.2f}")

_, ax = plt.subplots(figsize=(7, 3), layout="constrained")
for name, model_errors in errors.items():
    ax.plot(model_errors, [name] * len(model_errors), "o", color="tab:blue", alpha=0.3)
    ax.plot(np.mean(model_errors), name, "|", color="black", markersize=18, markeredgewidth=2)
ax.set(xlabel="RMSE in miles per gallon (dots: draws; bar: their mean)", ylim=(4.5, -0.5))
