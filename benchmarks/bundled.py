"""The tasks of accuracy.py, from data sets that are bundled with scikit-learn, statsmodels and vega_datasets.

They were fixed before any method was run on them. Never tune a default on them, and never edit one for its result.
"""

import pandas as pd
from sklearn import datasets as sklearn_data
from statsmodels import datasets as statsmodels_data
from trials import Task
from vega_datasets import local_data


def split_domains(X, y, is_target):
    """Return the Task whose target is the rows in the mask `is_target`, and whose source is the other rows."""
    return Task.from_domains(X[~is_target], y[~is_target], X[is_target], y[is_target])


def load_diabetes_task():
    """Return the task: disease progression after a year, from one sex to the other (Efron et al. 2004)."""
    X, y = sklearn_data.load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    return split_domains(X.drop(columns="sex"), y, X["sex"] == 2)


def load_tumours_task():
    """Return the task: largest nuclei's area given the mean features, benign to malignant (Wolberg et al. 1995)."""
    X, is_benign = sklearn_data.load_breast_cancer(return_X_y=True, as_frame=True)
    return split_domains(X.filter(like="mean"), X["worst area"], is_benign == 0)


def load_visits_task():
    """Return the task: doctor visits, from good health to fair or poor health (RAND Health Insurance Experiment)."""
    table = statsmodels_data.randhie.load_pandas().data
    X = table[["lncoins", "idp", "lpi", "fmde", "physlm", "disea"]]
    return split_domains(X, table["mdvis"], table["hlthf"] + table["hlthp"] > 0)


def load_schools_task():
    """Return the task: fraction of pupils above the median in mathematics (Gill 2000).

    The target is the poorest third of the districts, and the source is the others.
    """
    table = statsmodels_data.star98.load_pandas().data
    y = table["NABOVE"] / (table["NABOVE"] + table["NBELOW"])
    return split_domains(table.loc[:, "PERASIAN":"PCTYRRND"], y, table["LOWINC"] > table["LOWINC"].quantile(2 / 3))


def load_fertility_task():
    """Return the task: a country's fertility rate given those 10 to 19 years earlier, 1980 to 2010 (World Bank)."""
    table = statsmodels_data.fertility.load_pandas().data
    arrays = []
    for first_year in 1961, 1991:
        years = [*range(first_year, first_year + 10), first_year + 19]
        rates = table[[str(year) for year in years]].dropna().to_numpy()
        arrays += [rates[:, :-1], rates[:, -1]]
    return Task.from_domains(*arrays)


def load_investment_task():
    """Return the task: a firm's investment given its value and capital, 1935-1947 to 1948-1954 (Grunfeld 1958)."""
    table = statsmodels_data.grunfeld.load_pandas().data
    return split_domains(pd.get_dummies(table[["value", "capital", "firm"]]), table["invest"], table["year"] > 1947)


def load_fares_task():
    """Return the task: a fare given travel times, income and party size, trains to buses (Greene and Hensher 1997)."""
    table = statsmodels_data.modechoice.load_pandas().data.query("mode in (2, 3)")
    return split_domains(table[["ttme", "invt", "hinc", "psize"]], table["invc"], table["mode"] == 3)


def load_temperature_task():
    """Return the task: temperature given the day and the hour, from Seattle to San Francisco (NOAA)."""
    arrays = []
    for table in local_data.seattle_temps(), local_data.sf_temps():
        arrays += [pd.DataFrame({"day": table["date"].dt.dayofyear, "hour": table["date"].dt.hour}), table["temp"]]
    return Task.from_domains(*arrays)


def load_weather_task():
    """Return the task: Seattle's daily maximum temperature given the other weather, 2012-2014 to 2015 (NOAA)."""
    table = local_data.seattle_weather()
    X = table[["precipitation", "temp_min", "wind"]].assign(day=table["date"].dt.dayofyear)
    return split_domains(X, table["temp_max"], table["date"].dt.year == 2015)


def load_barley_task():
    """Return the task: barley yield given the variety and the farm, from 1931 to 1932 (Immer et al. 1934)."""
    table = local_data.barley()
    return split_domains(pd.get_dummies(table[["variety", "site"]]), table["yield"], table["year"] == 1932)


TASK_LOADERS = {
    "diabetes": load_diabetes_task,
    "tumours": load_tumours_task,
    "visits": load_visits_task,
    "schools": load_schools_task,
    "fertility": load_fertility_task,
    "investment": load_investment_task,
    "fares": load_fares_task,
    "temperature": load_temperature_task,
    "weather": load_weather_task,
    "barley": load_barley_task,
}
