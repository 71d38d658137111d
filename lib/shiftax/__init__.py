"""Unsupervised domain adaptation in JAX."""
