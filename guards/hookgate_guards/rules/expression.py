"""One CEL expression from the config: compiled at start, and evaluated for each event."""

import re
from typing import Any, Literal

from cel_expr_python import cel  # type: ignore[import-untyped]
from cel_expr_python.ext import ext_optional, ext_strings  # type: ignore[import-untyped]

from hookgate_guards._base.settings import SetupError

_REGEX = re.compile(r"""\.matches\(\s*[rR]?(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")\s*\)""")
_TYPES = {"true or false": cel.Type.BOOL, "text": cel.Type.STRING}


class Expression:
    """`key` is its place in the config, for errors, and `gives` is the type that it must have."""

    def __init__(
        self,
        key: str,
        source: str,
        gives: Literal["true or false", "text"],
        variables: dict[str, Any],
    ) -> None:
        self._key = key
        self._source = source
        self._gives = gives
        environment = _environment(variables)
        try:
            self._compiled = environment.compile(source)
            for call in _REGEX.findall(source):  # The library compiles these only when used.
                if environment.compile(f"''{call}").eval().type() == cel.Type.ERROR:
                    raise SetupError(f"{key}: not a valid RE2 expression: {call[1:]}")
        except RuntimeError as error:
            problem = str(error).removeprefix("INVALID_ARGUMENT: ERROR: <input>:")
            raise SetupError(f"{key}: {problem.removesuffix(' [INVALID_ARGUMENT]')}") from None
        kind = self._compiled.return_type()
        if kind not in (_TYPES[gives], cel.Type.DYN):
            raise SetupError(f"{key}: it gives a {kind.name().lower()}, not {gives}")
        self.reads_labels = _needs("labels", source, variables)

    def evaluate(self, variables: dict[str, Any]) -> Any:
        value = self._compiled.eval(data=variables)
        # The library returns its errors as values, and they must not count as false.
        if value.type() == _TYPES[self._gives]:
            return value.value()
        problem = value.value() if value.type() == cel.Type.ERROR else f"it is not {self._gives}"
        # The library writes "CODE: cause: detail". The detail may be a value from the event, and
        # so a secret. It is shown only if the rule itself holds that text.
        code, _, rest = problem.partition(":")
        cause, _, detail = rest.partition(":")
        shown = problem if detail.strip('": ') in self._source else f"{code}:{cause}"
        raise ValueError(f"{self._key} cannot be evaluated: {shown.strip(': ')}")


def _environment(variables: dict[str, Any]) -> Any:
    extensions = [ext_strings.ExtStrings(), ext_optional.ExtOptional()]
    return cel.NewEnv(variables=variables, extensions=extensions)


def _needs(name: str, source: str, variables: dict[str, Any]) -> bool:
    """Whether an expression uses a variable, and not only a key or a text of the same name."""
    if name not in source:
        return False
    others = {other: kind for other, kind in variables.items() if other != name}
    try:
        _environment(others).compile(source)
    except RuntimeError:
        return True
    return False
