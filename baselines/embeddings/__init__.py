"""State representations that are fitted first, then frozen under any evaluator."""

import lazy_loader

# Lazy, so that the oracle embedding can be used without torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
