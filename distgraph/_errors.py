"""The errors and the warning that users see."""


class DistgraphError(Exception):
    """Base of every error that distgraph raises."""


class InputError(DistgraphError, ValueError):
    """The data or the arguments cannot be used. The message gives the cause and the place."""


class VerificationError(DistgraphError):
    """A result is not valid for its graph. The message names an offending edge or vertex."""


class DistgraphWarning(UserWarning):
    """The input was read, but perhaps not as its author meant."""
