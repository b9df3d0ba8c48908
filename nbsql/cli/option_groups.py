"""Lets commands share a group of options, and the value that is made from them."""

import functools
import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any


def using(**groups: Callable[..., Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Replaces each named parameter of a command with the options of the function that makes its value."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        members = {name: inspect.signature(group).parameters for name, group in groups.items()}
        own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name not in groups]
        shared = [parameter for group in members.values() for parameter in group.values()]

        @functools.wraps(command)
        def with_groups(**values: Any) -> None:
            with ExitStack() as stack:
                for name, group in groups.items():
                    made = group(**{option: values.pop(option) for option in members[name]})
                    values[name] = stack.enter_context(made) if isinstance(made, AbstractContextManager) else made
                command(**values)

        parameters = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in own + shared]
        with_groups.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_groups.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_groups

    return decorate
