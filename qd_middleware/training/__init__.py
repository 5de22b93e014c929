"""Fitting and calibrating the difficulty and ranking models."""
