"""Integrating latent variables out: which they are, how they hang together, and the integral."""
