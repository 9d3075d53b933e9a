"""Seeded random PyTorch models, and a judge of what `fix` makes of them."""
