"""
Validate an adapted model against the one in production
=======================================================

A linear model of the fuel economy of American cars is in production, and is adapted to 25 Japanese cars. The table is
the StatLib cars data, as shipped in the ``vega_datasets`` package. Labels are in miles per gallon.
"""

import matplotlib.pyplot as plt
from sklearn.linear_model import LinearRegression
from vega_datasets import local_data

from skda import ResidualTransferRegressor
from skda.inspection import AdaptationDisplay, correction_importance

cars = local_data.cars().dropna()
cars["Year"] = cars["Year"].dt.year
X, y = cars.drop(columns=["Name", "Origin", "Miles_per_Gallon"]), cars["Miles_per_Gallon"]
X_target = X[cars["Origin"] == "Japan"]
y_target = y[X_target.sample(25, random_state=0).index].reindex(X_target.index)  # NaN for the unlabelled cars

source_model = ResidualTransferRegressor(LinearRegression()).fit(X[cars["Origin"] == "USA"], y[cars["Origin"] == "USA"])
model = source_model.adapt(X_target, y_target)
print(model.report())

# %%
# On the left, each adapted prediction is made without the label of its car. On the right are the columns on which the
# difference between the two models depends.
_, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
AdaptationDisplay.from_estimator(model, X_target, y_target, ax=left)
right.barh(X.columns, correction_importance(model, X_target))
right.set(xlabel="Importance for the correction (miles per gallon)")
