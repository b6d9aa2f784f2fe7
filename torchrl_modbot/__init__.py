"""One locomotion policy for thousands of modular legged robots, on TorchRL."""

import lazy_loader

# Names load on first use (see __init__.pyi), so `modbot --help` needs neither torch nor MuJoCo.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
