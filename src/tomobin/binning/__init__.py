"""Edges, cuts, their searches, and the selector that holds the outcome."""
