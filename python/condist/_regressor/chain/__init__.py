"""A vector as a Knothe-Rosenblatt chain: a scalar law per coordinate, given those before it."""
