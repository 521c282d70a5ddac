"""Penalised additive models: a curve per column."""
