"""Saves the usual settings that live inside a library rather than in a variable, such as a random seed."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any

from . import workspace_modules
from .pickling import Call

#: The functions whose effects are saved here, or that change only what is.
COVERED = {
    *("seed", "manual_seed", "set_state", "set_rng_state", "set_option", "set_printoptions", "set_config"),
    *("set_int_max_str_digits", "set_threshold", "enable", "disable", "register_dialect"),
    *("set_theme", "set_style", "set_context", "set_palette", "set_start_method"),
}
FIELDS_OF_LOGGER = ("level", "propagate", "disabled", "filters", "handlers")


def calls(text: str) -> dict[str, Call]:
    """For each library in use, the call that puts its settings back. `text` is the source of the user's code."""
    found = {}
    for name, read in READERS.items():
        if name in sys.modules:
            try:
                found[name] = read(sys.modules[name], text)
            except Exception as error:  # another version may keep them elsewhere
                found[name] = Call(str, f"its settings could not be saved: {error!r}")
    return found


def _each(*calls: Call) -> Call:
    return Call(_nothing, *calls)


def _nothing(*_results: Any) -> None:
    """Discards what setters return, which would be taken for a report of something that has changed."""


def _method(owner: Any, name: str, /, *arguments: Any, **options: Any) -> Call:
    """A call of a function of `owner`. It is found by name, since many are wrappers that cannot be pickled."""
    return Call(_call_method, owner, name, arguments, options)


def _call_method(owner: Any, name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
    getattr(owner, name)(*arguments, **options)


def _sys(module: Any, _text: str) -> Call:
    setters = [_method(module, "setrecursionlimit", sys.getrecursionlimit())]
    if hasattr(sys, "get_int_max_str_digits"):
        setters.append(_method(module, "set_int_max_str_digits", sys.get_int_max_str_digits()))
    mask = os.umask(0o77)
    os.umask(mask)
    return _each(*setters, _method(os, "umask", mask))


def _gc(gc: Any, _text: str) -> Call:
    return _each(
        _method(gc, "set_threshold", *gc.get_threshold()), _method(gc, "enable" if gc.isenabled() else "disable")
    )


def _csv(csv: Any, _text: str) -> Call:
    fields = ("delimiter", "doublequote", "escapechar", "lineterminator", "quotechar", "quoting", "skipinitialspace")
    dialects = [
        _method(csv, "register_dialect", name, **{field: getattr(csv.get_dialect(name), field) for field in fields})
        for name in csv.list_dialects()
    ]
    return _each(_method(csv, "field_size_limit", csv.field_size_limit()), *dialects)


def _warnings(warnings: Any, text: str) -> Call:
    # A library adds its own filters as it is imported, and keeping those would import their categories' modules.
    filters = [it for it in warnings.filters if it[2].__module__ in ("builtins", "__main__") or it[2].__name__ in text]
    return Call(_set_filters, warnings, filters)


def _set_filters(warnings: Any, filters: list[Any]) -> None:
    theirs = [it for it in warnings.filters if it not in filters and it[2].__module__ != "builtins"]
    warnings.resetwarnings()
    warnings.filters += filters + theirs


def _logging(logging: Any, text: str) -> Call:
    libraries = sys.modules.keys() - {"__main__", *workspace_modules.find()}
    loggers = {}
    for name, logger in [("", logging.root), *logging.root.manager.loggerDict.items()]:
        # A library sets up its own loggers as it is imported.
        if isinstance(logger, logging.Logger) and (name in text or name.partition(".")[0] not in libraries):
            loggers[name] = {field: getattr(logger, field) for field in FIELDS_OF_LOGGER}
    return _each(
        Call(_set_loggers, logging, loggers, dict(logging._levelToName), logging.root.manager.disable),
        _method(logging, "captureWarnings", logging._warnings_showwarning is not None),
    )


def _set_loggers(logging: Any, loggers: dict[str, dict[str, Any]], levels: dict[int, str], disabled: int) -> None:
    for level, name in levels.items():
        logging.addLevelName(level, name)
    for name, fields in loggers.items():
        vars(logging.getLogger(name)).update(fields)
    logging.disable(disabled)  # this also clears the loggers' caches of their levels


def reduce_log_handler(handler: Any) -> Any:
    """Reduces a handler without its lock. One that writes a file opens it again, to append, when it next writes."""
    logging = sys.modules["logging"]
    fields = {name: value for name, value in vars(handler).items() if name not in ("lock", "_builtin_open")}
    if isinstance(handler, logging.FileHandler):
        fields.update(stream=None, mode="a", _builtin_open=open)
        fields["baseFilename"] = Call(workspace_modules.absolute, workspace_modules.relative(handler.baseFilename))
    return _new_log_handler, (logging.Handler, type(handler)), fields


def _new_log_handler(base: Any, cls: type) -> Any:
    handler: Any = object.__new__(cls)
    base.__init__(handler)
    return handler


def _numpy(numpy: Any, _text: str) -> Call:
    options = {name: value for name, value in numpy.get_printoptions().items() if name != "override_repr"}
    return _each(_method(numpy, "set_printoptions", **options), _method(numpy, "seterr", **numpy.geterr()))


def _pandas(pandas: Any, _text: str) -> Call:
    config = sys.modules["pandas._config.config"]
    setters = []
    for key, option in config._registered_options.items():
        value = config._global_config
        for part in key.split("."):
            value = value[part]
        if value is not option.defval and value != option.defval:
            setters.append(_method(pandas, "set_option", key, value))
    return _each(*setters)


def _matplotlib(matplotlib: Any, _text: str) -> Call:
    first = matplotlib.rcParamsOrig
    changed = {key: value for key, value in dict.items(matplotlib.rcParams) if key != "backend" and value != first[key]}
    return _method(Call(getattr, matplotlib, "rcParams"), "update", changed)


READERS: dict[str, Callable[[Any, str], Call]] = {
    "csv": _csv,
    "decimal": lambda it, _: _method(it, "setcontext", it.getcontext()),
    "gc": _gc,
    "locale": lambda it, _: _method(it, "setlocale", it.LC_ALL, it.setlocale(it.LC_ALL)),
    "logging": _logging,
    "matplotlib": _matplotlib,
    "numpy": _numpy,
    "numpy.random": lambda it, _: _method(it, "set_state", it.get_state(legacy=False)),
    "pandas": _pandas,
    "polars": lambda it, _: _method(it.Config, "load", it.Config.save()),
    "random": lambda it, _: _method(it, "setstate", it.getstate()),
    "sklearn": lambda it, _: _method(it, "set_config", **it.get_config()),
    "socket": lambda it, _: _method(it, "setdefaulttimeout", it.getdefaulttimeout()),
    "sys": _sys,
    "torch": lambda it, _: _method(it, "set_rng_state", it.get_rng_state()),
    "warnings": _warnings,
}
