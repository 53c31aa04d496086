"""The failures that tailhedge explains to its user."""


class TailhedgeError(Exception):
    """A failure whose message names its cause. The command line prints it with no traceback."""

    exit_code = 2


class InputError(TailhedgeError, ValueError):
    """A spec, file or argument that cannot be used."""


class TrainingError(TailhedgeError, ArithmeticError):
    """Training or scoring met a number that is not finite, so there is no result."""
