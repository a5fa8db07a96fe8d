"""The three ways in which a request can fail. Each has its own exit status."""


class KforgeError(Exception):
    """The base of every error that kforge raises on purpose."""

    status = 2


class InputError(KforgeError, ValueError):
    """The input cannot be read, or the call makes no sense."""


class RefusedError(KforgeError):
    """The request was understood, and the answer is no."""

    status = 1


class UndecidedError(KforgeError):
    """What we were given cannot settle the question."""

    status = 3
