"""The parts of a fitted regressor, and how each answers a query."""
