"""The verifier. It computes in Python integers, and needs no back end."""
