"""Importing a written tool from memory, as a package whose root is its `source`."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from tickover_workers.child.toolsmith.inside.declaring import Declared, ToolExecutionMode, tool

PACKAGE = "written_tool"


class _Importer:
    """Finds and loads a tool's modules from their source in memory."""

    def __init__(self, modules: dict[str, str], names: dict[str, object]) -> None:
        self._modules = modules
        self._names = names

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, *parts = name.split(".")
        if package != PACKAGE:
            return None
        for file in ("/".join([*parts, "__init__.py"]), "/".join(parts) + ".py"):
            if file in self._modules:
                return ModuleSpec(name, self, origin=file, is_package=file.endswith("__init__.py"))  # type: ignore[arg-type]
        if any(file.startswith("/".join(parts) + "/") for file in self._modules):
            raise ImportError(f"the folder {'/'.join(parts)} needs an __init__.py in `files`")
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        file = str(module.__spec__ and module.__spec__.origin)
        vars(module).update(self._names)
        exec(compile(self._modules[file], file, "exec", dont_inherit=True), vars(module))


def load(modules: dict[str, str], harness: object) -> ModuleType:
    """Run the source. It may import `tool` from zett, which need not be installed."""
    offered: dict[str, object] = {"tool": tool, "ToolExecutionMode": ToolExecutionMode}
    inner: dict[str, object] = {}
    for name in ("zett_agent.tools.base", "zett_agent.tools", "zett_agent"):
        stand_in = sys.modules[name] = ModuleType(name)
        vars(stand_in).update(offered | inner, AgentTool=Declared, __path__=[])
        inner = {name.rpartition(".")[2]: stand_in}
    sys.meta_path.insert(0, _Importer(modules, {**offered, "harness": harness}))
    return __import__(PACKAGE)


def find(root: ModuleType, entrypoint: str | None, name: str | None) -> tuple[str, Declared]:
    """The tool that was asked for, or the only one, with the variable that holds it."""
    found = {variable: value for variable, value in vars(root).items() if isinstance(value, Declared)}
    if entrypoint is not None:
        if entrypoint not in found:
            raise LookupError(f"the source has no variable {entrypoint} that is decorated with @tool")
        return entrypoint, found[entrypoint]
    if not found:
        raise LookupError("the source declares no tool: decorate one function with @tool")
    named = [item for item in found.items() if item[1].name == name]
    if not named and len(found) > 1:
        raise LookupError(f"the source declares {', '.join(found)}: say which in `entrypoint`")
    return (named or list(found.items()))[0]
