"""The prover, with one file for each stage. ``prove.py`` puts them in order."""
