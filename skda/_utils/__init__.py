"""Utilities for arrays, parameters, parallel jobs, threads, environment variables and serialization."""
