"""Which rows are held out together, wherever a fit is judged on its own rows."""

from .plan import Plan

__all__ = ["Plan"]
