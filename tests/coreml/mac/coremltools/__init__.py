"""A stand-in for the part of coremltools that needs a Mac.

Every public name and signature here is compared with the installed package. _script.py says how a
test directs it.
"""

from . import models as models
from ._script import ComputeUnit as ComputeUnit

__version__ = "0.0"
