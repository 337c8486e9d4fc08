"""Joins model and engine: automatic choices, the search over K, MAP and the result."""
