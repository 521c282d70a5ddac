"""The method behind `DistributionRegressor`; docs/method.md describes it."""
