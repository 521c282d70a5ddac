"""Laws that were shifted and scaled, read through the laws that they came from."""
