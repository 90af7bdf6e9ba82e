"""Tests of the task generator and of the comparison."""
