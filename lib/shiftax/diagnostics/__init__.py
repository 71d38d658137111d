"""Shift tests, performance estimates, calibration and active learning, for any fitted method."""
