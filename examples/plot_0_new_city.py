"""
Adapting to a new city with ten labels
======================================

The source is a year of hourly temperatures in Seattle, and the only feature is the date. San Francisco gets ten
labels, at times that the model selects. The data are NOAA's, as shipped in the ``vega_datasets`` package.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from vega_datasets import local_data

from skda import AutoTransferRegressor

source, target = local_data.seattle_temps(), local_data.sf_temps()
source_model = AutoTransferRegressor().fit(source[["date"]], source["temp"])
labelled = target.iloc[source_model.rows_to_label(target[["date"]], 10)]
adapted_model = source_model.adapt(target[["date"]], labelled["temp"].reindex(target.index))
print(adapted_model.report())

# %%
# Baselines: the same estimator without transfer, fitted on the labels of one city or of both.
pooled, test = pd.concat([source, labelled]), target.drop(labelled.index)
models = {
    "source only": source_model,
    "target only": AutoTransferRegressor().fit(labelled[["date"]], labelled["temp"]),
    "pooled": AutoTransferRegressor().fit(pooled[["date"]], pooled["temp"]),
    "adapted": adapted_model,
}
print("\nError on San Francisco's other hours (RMSE in °F)")
for name, model in models.items():
    print(f"{name:14}{np.sqrt(np.mean((model.predict(test[['date']]) - test['temp']) ** 2)):.1f}")

_, axes = plt.subplots(1, 2, figsize=(9, 3), sharey=True, layout="constrained")
for ax, start_date, title in zip(axes, ["2010-01-10", "2010-07-10"], ["January", "July"]):
    window = target[target["date"] >= start_date][:96]
    rows, day = window[["date"]], 10 + np.arange(96) / 24
    ax.plot(day, window["temp"], color="black", label="San Francisco")
    ax.plot(day, source_model.predict(rows), color="grey", linestyle=":", label="Seattle's model")
    ax.plot(day, adapted_model.predict(rows), label="adapted to ten labels")
    ax.fill_between(day, *adapted_model.predict_interval(rows).T, alpha=0.2, label="90% interval")
    ax.set(xlabel=title, xticks=range(10, 15))
axes[0].set_ylabel("°F")
axes[0].legend(ncols=2, loc="upper left", fontsize="small")
