"""Sets of flags that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

Command = Callable[..., None]


def with_flags(argument: str, gather: Callable[..., object]) -> Callable[[Command], Command]:
    """Give a command all the parameters of `gather` as flags, and pass it their result as `argument`."""
    flags = inspect.signature(gather).parameters

    def decorate(command: Command) -> Command:
        @wraps(command)
        def flagged(**arguments: Any) -> None:
            gathered = gather(**{name: arguments.pop(name) for name in flags})
            command(**arguments, **{argument: gathered})

        own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != argument]
        parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (*own, *flags.values())]
        flagged.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        flagged.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return flagged

    return decorate
