"""
Monitoring a deployed model: check, and adapt again
===================================================

Seattle's daily maximum temperature is predicted from the minimum, the wind and the rain (NOAA's record, from
``vega_datasets``). The source is 2012 and 2013. The model is adapted to twelve days of early 2014, and then deployed,
with a ``check`` each month on four labelled days.

Two faults are added to the record. From September 2014 the thermometer of the maximum reads 8 °C too high, and in
August 2015 the minimum arrives in Fahrenheit.
"""

import matplotlib.pyplot as plt
import numpy as np
from vega_datasets import local_data

from skda import AutoTransferRegressor

weather = local_data.seattle_weather()
date, X, y = weather["date"], weather[["date", "temp_min", "wind", "precipitation"]].copy(), weather["temp_max"].copy()
y[date >= "2014-09"] += 8
X.loc[date.between("2015-08-01", "2015-08-31"), "temp_min"] = 1.8 * X["temp_min"] + 32
labels = y.where(date.dt.day.isin([3, 10, 17, 24]))

source_model = AutoTransferRegressor().fit(X[date < "2014"], y[date < "2014"])
is_training_row = date.between("2014", "2014-03-31")
model = initial_model = source_model.adapt(X[is_training_row], labels[is_training_row])

_, ax = plt.subplots(figsize=(9, 3.5), layout="constrained")
errors = []
for month, rows in X[date >= "2014-04"].groupby(date.dt.to_period("M")):
    errors.append(
        [np.sqrt(np.mean((estimator.predict(rows) - y[rows.index]) ** 2)) for estimator in (initial_model, model)]
    )
    check_result = model.check(rows, labels[rows.index])
    if not check_result.holds:
        print(month, *check_result.lines, sep="\n  ")
        ax.axvline(len(errors) - 1, color="tab:red", alpha=0.3, linewidth=6)
    if not check_result.columns:  # rows with a faulty column must be corrected before they are passed to adapt
        is_training_row[rows.index] = True
        model = model.adapt(X[is_training_row], labels[is_training_row])

print(model.report())
ax.plot(errors, marker="o", label=["adapted once", "adapted again each month"])
ax.set(xlabel="Months since deployment (red: the check fails)", ylabel="Root mean squared error (°C)", ylim=(0, None))
ax.legend()
