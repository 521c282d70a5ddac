"""Which rows are held out together, wherever a fit is judged on its own rows."""

from .._input.table import Table
from .order import plan_from_order
from .plan import HoldOut, Plan
from .twins import with_twins

__all__ = ["HoldOut", "Plan", "choose_plan", "with_twins"]


def choose_plan(table: Table, threads: int) -> Plan:
    """From `groups` if they were given, and otherwise from what the rows' order shows."""
    if table.groups is not None:
        return Plan.of_groups(table, table.groups)
    rows = Plan.of_rows(table)
    return plan_from_order(table, rows, threads) or rows
