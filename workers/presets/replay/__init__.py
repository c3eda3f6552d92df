"""Capture, replay and reduce the programs that a test gives XLA.

These modules are copied into a trial, and run with its Python. They need only Python 3.9, jax and NumPy.
"""
