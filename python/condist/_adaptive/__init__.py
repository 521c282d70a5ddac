"""The method behind `DistributionRegressor`; docs/method.md describes it.

Constants without a stated source were chosen on the tables of bench/accuracy.py: on validation rows
of the main set, and on the public set.
"""
