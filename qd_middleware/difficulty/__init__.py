"""Definitions of difficulty, training, calibration and the model file."""
