"""Circuits: their arrays, their file, and the builder."""
