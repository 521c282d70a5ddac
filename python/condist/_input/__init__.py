"""From what users pass to a canonical table of numbers."""
