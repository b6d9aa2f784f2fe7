"""The env behind other libraries' interfaces: Gymnasium and PettingZoo."""

import lazy_loader

# Names load on first use (see __init__.pyi), since PettingZoo is optional.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
