"""A just-in-time compiler for synthetic-aperture radar processing written in NumPy."""

from sarjit.ast_frontend.errors import CompileError
from sarjit.backends import InternalError
from sarjit.dispatcher import Kernel, jit

__all__ = ["CompileError", "InternalError", "Kernel", "jit"]
__version__ = "0.1.0"
