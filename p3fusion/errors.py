"""The errors that are meant for users."""


class P3Error(Exception):
    """A failure whose message says what happened, to what, and what to do."""


def cause_of(error: BaseException) -> str:
    """A library's error in one line, to quote within a sentence."""
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
