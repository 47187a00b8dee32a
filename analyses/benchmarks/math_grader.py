"""Whether a response reaches a MATH problem's answer, by math-verify."""

import signal
import threading
from itertools import product

TIMEOUT_SECONDS = 10


def grade_math(response: str, answer: str) -> bool | None:
    """Whether the response's final answer equals `answer`. None where math-verify ran out of time."""
    from math_verify import parse, verify
    from math_verify.errors import TimeoutException

    # math-verify keeps time by an alarm signal, which only a POSIX main thread can receive.
    timed = hasattr(signal, "SIGALRM") and threading.current_thread() is threading.main_thread()
    seconds = TIMEOUT_SECONDS if timed else 0
    # Errors are asked for, since math-verify would otherwise report a timeout as a wrong answer.
    try:
        expected, given = (
            parse(text, parsing_timeout=seconds, raise_on_error=True)
            for text in (rf"$\boxed{{{answer}}}$", response)
        )
    except TimeoutException:
        return None
    except Exception:  # SymPy raises anything on text that is not mathematics.
        return False
    verdict: bool | None = False
    for gold, guess in product(expected, given):
        try:
            if verify(gold, guess, timeout_seconds=seconds, raise_on_error=True):
                return True
        except TimeoutException:
            verdict = None
        except Exception:  # Things that cannot be compared, such as a matrix and a set, are unequal.
            continue
    return verdict
