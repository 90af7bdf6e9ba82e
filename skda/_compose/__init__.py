"""Routing of target arguments through scikit-learn's meta-estimators, which this package calls wrappers."""
