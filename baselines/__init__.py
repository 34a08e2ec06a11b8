"""Baseline evaluators for gym-walls. Only the neural ones load torch."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
