"""Interprets a function again and again, until an attempt has nothing more to learn."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from sarjit.ast_frontend.errors import CompileError, Conflict, FaultyProgram, NotStatic
from sarjit.ast_frontend.graph import MAX_NESTING, TooLarge
from sarjit.ast_frontend.stage import CURRENT, Lessons, Restart, Stage

T = TypeVar("T")

# The most Python frames that the interpreter uses for one level of nesting.
FRAMES_PER_LEVEL = 12
# The words of Python's stack that are set aside for those frames. Only what is used takes memory.
STACK_WORDS = 1 << 17


def until_learnt(new_stage: Callable[[Lessons], Stage], attempt: Callable[[Stage], T]) -> T:
    lessons, first_error = Lessons(), None
    while True:
        stage = new_stage(lessons)
        token = CURRENT.set(stage)
        try:
            # Folding constants must be as quiet as the kernel is.
            with np.errstate(all="ignore"), _room_to_recurse():
                return _in_one_chunk(attempt, stage)
        except Restart:
            continue
        except (TooLarge, CompileError) as stopped:
            error = stopped.args[0] if isinstance(stopped, TooLarge) else stopped
            if stage.tried_rolling_solver:
                lessons.unrolls_solvers = True
                continue
            # Carrying several types is slow, so it is the last resort.
            if isinstance(error, Conflict) and error.variable not in lessons.mixed:
                lessons.mixed.add(error.variable)
                continue
            if stage.has_ragged and not isinstance(error, FaultyProgram):
                lessons.unrolls_ragged, first_error = True, error
                continue
            error = first_error if first_error and isinstance(error, NotStatic) else error
            if isinstance(error, FaultyProgram):
                error.may_be_second = any(each.kind is not error.kind for each in stage.failures)
            # The user's own frames are in the message. The interpreter's would only bury it.
            raise error.with_traceback(None) from None
        finally:
            CURRENT.reset(token)


def _in_one_chunk(attempt: Callable[[Stage], T], stage: Stage) -> T:
    """CPython maps a chunk of 16 kB whenever a call passes the end of the last, and unmaps it on
    return, which took a fifth of the interpreter's time. For a frame this large it maps twice
    STACK_WORDS, and those that follow use the rest."""
    return attempt(stage)


_in_one_chunk.__code__ = _in_one_chunk.__code__.replace(co_stacksize=STACK_WORDS)


@contextlib.contextmanager
def _room_to_recurse() -> Iterator[None]:
    """What may be compiled must not depend on how deep the caller's stack already is."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + FRAMES_PER_LEVEL * MAX_NESTING)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
