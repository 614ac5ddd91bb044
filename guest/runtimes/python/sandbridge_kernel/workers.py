"""Gives the workers of `multiprocessing` the notebook's variables, as they are when each starts."""

from __future__ import annotations

import functools
import importlib
import io
import os
import pickle
import sys
import types
from typing import Any

from . import cells

#: The code that a new worker runs as it unpickles its start-up data, before anything that refers to `__main__`.
BOOT = f"""
import sys
sys.path[:] = [root, *path]
from {__package__} import workers
sys.path[:] = path
workers.restore(variables)
"""
#: A function that mentions one of these can look up any name.
REFLECTION = {"globals", "eval", "exec"}


def prefer_fork(multiprocessing: Any) -> None:
    """Makes `fork` the default start method on Linux, since a forked worker has even what cannot be pickled.

    On macOS the system's libraries crash in a forked worker.
    """
    if sys.platform == "linux" and multiprocessing.get_all_start_methods()[0] != "fork":
        multiprocessing.set_start_method("fork")
        multiprocessing.set_start_method = functools.partial(multiprocessing.set_start_method, force=True)


def adapt_spawn(spawn: Any) -> None:
    """Sends each spawned worker the notebook's variables. It would normally run the script again, but there is none."""
    real_preparation = spawn.get_preparation_data

    def get_preparation_data(name: str) -> Any:
        data = real_preparation(name)
        data.pop("init_main_from_path", None)
        return {**data, "notebook": _Variables(data["sys_path"])}

    spawn.get_preparation_data = get_preparation_data


class _Variables:
    def __init__(self, path: list[str]) -> None:
        self.path = path

    def __reduce__(self) -> Any:
        root = os.path.dirname(os.path.dirname(__file__))
        return exec, (BOOT, {"root": root, "path": self.path, "variables": _save()})


def _save() -> tuple[bytes, list[str], dict[str, str]]:
    """Pickles the variables for a worker. Returns the pickles, the modules to import, and why any are missing."""
    names = {name: value for name, value in vars(sys.modules["__main__"]).copy().items() if name != "__builtins__"}
    missing: dict[str, str] = {}
    while True:
        file = io.BytesIO()
        # One pickler keeps shared references shared. It cannot go on after a failure, so each failure starts again.
        pickling = cells.own("pickling")
        pickler = pickling.Pickler(file, {"__main__"}, pickling.usual_singletons())
        left = {name: value for name, value in names.items() if name not in missing}
        try:
            while wanted := [name for name in left if _is_wanted(name, left[name], pickler.mentioned)]:
                for name in wanted:
                    pickler.dump((name, left.pop(name)))
        except Exception as error:
            missing[name] = str(error)
            continue
        # Submodules are listed to be imported again, since `import a.b` makes only `a` a variable.
        modules = [it for it in sys.modules.copy() if "." in it and set(it.split(".")[1:]) <= pickler.mentioned]
        roots = {value.__name__ for value in names.values() if type(value) is types.ModuleType}
        return file.getvalue(), [it for it in modules if it.partition(".")[0] in roots], missing


def _is_wanted(name: str, value: object, mentioned: set[str]) -> bool:
    """Whether a worker needs this variable: it is a definition, or one may use it. Others may be large, and unused."""
    is_definition = type(value) is types.ModuleType or (callable(value) and hasattr(value, "__qualname__"))
    return is_definition or name in mentioned or not REFLECTION.isdisjoint(mentioned)


def restore(variables: tuple[bytes, list[str], dict[str, str]]) -> None:
    pickles, modules, missing = variables
    main = sys.modules["__main__"] = sys.modules["__mp_main__"] = types.ModuleType("__main__")
    file = io.BytesIO(pickles)
    unpickler = pickle.Unpickler(io.BufferedReader(file))
    cause = "it was defined after this worker had started"
    try:
        for module in modules:
            importlib.import_module(module)
        while True:
            setattr(main, *unpickler.load())
    except EOFError:
        pass
    except Exception as error:
        cause = f"it comes after a variable that could not be unpickled: {error!r}"
    cells.own("pickling").finish_loading()

    def stand_in(name: str) -> Any:
        """Stands in for a missing name, with a function that raises when the task calls it.

        A worker that failed to unpickle its task would die, and its pool would wait forever.
        """
        if name.startswith("__"):
            raise AttributeError(name)

        def fail(*_arguments: object, **_options: object) -> None:
            raise NameError(f"this worker does not have {name!r}: {missing.get(name, cause)}")

        return fail

    vars(main).update(__getattr__=stand_in, __builtins__=sys.modules["builtins"])
    adapt_spawn(sys.modules["multiprocessing.spawn"])
