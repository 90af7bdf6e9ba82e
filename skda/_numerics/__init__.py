"""Numerical routines on plain arrays: linear algebra, ridge paths, RBF features, resampling and tree ensembles."""
