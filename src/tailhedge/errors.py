"""The failures that tailhedge explains to its user."""


class TailhedgeError(Exception):
    """A failure whose message names its cause. The command line prints it with no traceback."""

    exit_code = 2


class InputError(TailhedgeError, ValueError):
    """A spec, file or argument that cannot be used."""


class TrainingError(TailhedgeError, ArithmeticError):
    """Training or scoring met a number that is not finite, so there is no result."""


class SpecError(InputError):
    """A bad value, with the dotted key that holds it."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key, self.problem = key, problem

    def __str__(self) -> str:
        return f"{self.key}: {self.problem}" if self.key else self.problem
