"""
How do I tune a Pipeline on a messy DataFrame?
==============================================

The cars table (StatLib, from ``vega_datasets``) has strings, dates and missing values. The target rows are passed
without preprocessing, like ``X``: the ``ColumnTransformer`` transforms them, and the search scores on held-out target
rows.
"""

import matplotlib.pyplot as plt
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from vega_datasets import local_data

from skda import AutoTransferRegressor, PooledRegressor
from skda.inspection import FeatureShiftDisplay

cars = local_data.cars().dropna(subset="Miles_per_Gallon")
cars["Maker"] = cars.pop("Name").str.split().str[0]
origin, y = cars.pop("Origin"), cars.pop("Miles_per_Gallon")
source, target = cars[origin == "USA"], cars[origin == "Europe"]
labelled = target.sample(20, random_state=0)
test = target.drop(labelled.index)

preprocessor = make_column_transformer(
    (OneHotEncoder(handle_unknown="ignore"), ["Maker"]),
    (make_pipeline(FunctionTransformer(lambda dates: dates.map(lambda date: date.year)), StandardScaler()), ["Year"]),
    remainder=make_pipeline(SimpleImputer(), StandardScaler()),
)
target_weights = [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1]
search = GridSearchCV(
    Pipeline([("preprocess", preprocessor), ("model", PooledRegressor(Ridge()))]),
    {"model__target_weight": target_weights},
)
search.fit(source, y[source.index], model__X_target=labelled, model__y_target=y[labelled.index])
print(f"Search: {search.best_params_}, test R² {search.score(test, y[test.index]):.2f}")

# %%
# `~skda.AutoTransferRegressor` accepts the same DataFrame without preprocessing.
auto_model = AutoTransferRegressor().fit(source, y[source.index], X_target=labelled, y_target=y[labelled.index])
print(f"AutoTransferRegressor: test R² {auto_model.score(test, y[test.index]):.2f}")

_, (shift_ax, score_ax) = plt.subplots(1, 2, figsize=(10, 3.5), layout="constrained")
FeatureShiftDisplay.from_data(source, target, ax=shift_ax)
score_ax.plot(target_weights, search.cv_results_["mean_test_score"], marker="o")
score_ax.set(xlabel="The target's fraction of the sample weight", ylabel="R² on held-out target rows")
