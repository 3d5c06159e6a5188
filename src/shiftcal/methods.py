"""What calibrators and training objectives have in common, and the registry that finds them by name."""

import pkgutil
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, fields
from functools import cache, cached_property
from importlib import import_module
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from shiftcal.errors import InputError, unknown
from shiftcal.roles import Role


@dataclass(kw_only=True)
class Method:
    """A dataclass whose fields are the method's settings."""

    __pydantic_config__ = ConfigDict(allow_inf_nan=False)

    name: ClassVar[str]
    citation: ClassVar[str] = ""
    needs: ClassVar[frozenset[Role]] = frozenset()
    optional: ClassVar[frozenset[Role]] = frozenset()  # Used where the caller has them.
    code: ClassVar[str] = ""  # The modules of this package that the method's module imports, beyond its bases'.

    @property
    def settings(self) -> dict[str, Any]:
        return asdict(self)

    def modules(self) -> set[str]:
        """The modules whose code decides this method's result: a study refits it when one changes."""
        lineage = [cls for cls in type(self).__mro__ if issubclass(cls, Method) and cls is not Method]
        declared = {f"shiftcal.{module}" for cls in lineage for module in cls.code.split()}
        return declared | {cls.__module__ for cls in lineage}


M = TypeVar("M", bound=Method)
C = TypeVar("C", bound=type[Method])


class Registry(Mapping[str, type[M]], Generic[M]):
    """The methods defined in one package. Dropping a module into the package is all it takes to add one."""

    def __init__(self, kind: str, package: str) -> None:
        self.kind, self.package = kind, package
        self._registered: dict[str, Any] = {}

    def register(self, name: str) -> Callable[[C], C]:
        def add(cls: C) -> C:
            cls.name = name
            self._registered[name] = cls
            return cls

        return add

    def adopt(self, name: str) -> str:
        """Import the user's class that `module:Class` names, and register it so. Any other name passes through.

        `create` never imports, so that loading a file cannot run code that the file names.
        """
        module, colon, attribute = name.partition(":")
        if colon and name not in self:
            if "" not in sys.path:
                sys.path.append("")  # The user's module usually lies beside the study.
            try:
                cls = getattr(import_module(module), attribute)
            except Exception as error:  # The user's module may raise anything.
                raise InputError(f'cannot import "{name}": {type(error).__name__}: {error}') from None
            if not (isinstance(cls, type) and issubclass(cls, Method) and hasattr(cls, "learn")):
                raise InputError(f'"{name}" is not a subclass of shiftcal.calibrators.Calibrator.')
            self.register(name)(cls)
        return name

    def create(self, name: str, /, **settings: Any) -> M:
        """The named method, with its settings checked."""
        if name not in self and ":" in name:
            raise InputError(f'import "{name}" first: --method {name}, or CALIBRATORS.adopt("{name}") in Python.')
        if name not in self:
            raise InputError(unknown(self.kind, name, self))
        known = [field.name for field in fields(self[name])]
        for setting in settings:
            if setting not in known:
                raise InputError(f'"{name}": {unknown("setting", setting, known)}')
        try:
            return _validator(self[name]).validate_python(settings)  # type: ignore[arg-type]
        except ValidationError as error:
            first = error.errors()[0]
            where = f', setting "{first["loc"][0]}" is {first["input"]!r}' if first["loc"] else ""
            raise InputError(f'"{name}"{where}: {first["msg"].removeprefix("Value error, ")}') from None

    @cached_property
    def _all(self) -> dict[str, type[M]]:
        for module in pkgutil.iter_modules(import_module(self.package).__path__):
            import_module(f"{self.package}.{module.name}")
        return self._registered

    def __getitem__(self, name: str) -> type[M]:
        return self._all[name]

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._all))

    def __len__(self) -> int:
        return len(self._all)


@cache
def _validator(cls: type) -> TypeAdapter:
    return TypeAdapter(cls)
