"""The calibration stage: a map from the target's columns to the source's. Its result is a `CalibrationResult`."""
