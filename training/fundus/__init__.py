"""Fits the model of 2D forests to labelled fundus photographs and to simulated images."""
