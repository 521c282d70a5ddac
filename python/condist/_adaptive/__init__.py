"""The method behind `DistributionRegressor`; docs/method.md describes it.

Constants without a stated source were chosen on validation rows of the tables in bench/accuracy.py.
"""
