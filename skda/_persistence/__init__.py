"""The layout of saved models, and the migrations between saved formats.

``format_<n>`` converts the state of format n to that of format n + 1, from data to data. Migrations hard-code the keys,
operation names and constants of their formats, so that they do not change when the estimators do.
"""
