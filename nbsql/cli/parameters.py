"""Two adjustments to the parameters that Typer makes, for which it has no setting."""

from typing import Any, Self

import typer
from typer.core import TyperArgument, TyperOption


def adjust(command: Any) -> None:
    """Of the command, and of all those under it."""
    for parameter in command.get_params(typer.Context(command)):
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""  # or --help shows <bool>, as if the flag took a value
        parameter.get_runtime_param = _ValidatorOnDemand(parameter)
    for subcommand in getattr(command, "commands", {}).values():
        adjust(subcommand)


class _ValidatorOnDemand:
    """Typer's validators load Pydantic, a third of a command's time. Text and default values need none."""

    def __init__(self, parameter: TyperArgument | TyperOption) -> None:
        self._typers_validator = parameter.get_runtime_param
        self._takes_text = parameter.type_descriptor.item_type is str
        self._default = parameter.default

    def __call__(self) -> Self:
        return self

    def coerce(self, value: object, **place: Any) -> object:
        if self._takes_text or value is self._default:
            return list(value) if isinstance(value, tuple) else value
        return self._typers_validator().coerce(value, **place)
