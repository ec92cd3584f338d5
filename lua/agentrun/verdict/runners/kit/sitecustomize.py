# Every Python of a check loads this first. It runs each file in hooks/ once the module of that name
# has been imported. ROOT, the project's folder, is set above.
import os
import sys

HERE = os.path.dirname(__file__)


class Journal:
    """The results of one start of a runner. What its tests start in turn is not reported."""

    is_open = False

    def __init__(self, folder):
        import json
        import time

        Journal.is_open = True
        self.encode, self.write_bytes, self.pid = json.JSONEncoder().encode, os.write, os.getpid()
        name = os.path.join(folder, "%020d-%d" % (time.time() * 1e6, self.pid))
        self.file = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self.search_path = os.environ.pop("PYTHONPATH", "")
        others = [entry for entry in self.search_path.split(":") if entry != HERE]
        if any(others):
            os.environ["PYTHONPATH"] = ":".join(others)

    def write(self, **row):
        self.write_bytes(self.file, (self.encode(row) + "\n").encode())

    def write_doctest(self, doctest, **row):
        """Its file is the code's, and is not put back. So an example that changes is a new test."""
        for example in doctest.examples:
            text = " ".join((example.source + example.want).split())
            self.write(**dict(row, id="%s >>> %s" % (row["id"], text), name=None, file=None))

    def close(self, is_whole):
        if os.getpid() == self.pid:
            self.write(is_end=is_whole)
            os.close(self.file)
            os.environ["PYTHONPATH"] = self.search_path
            Journal.is_open = False


class Finder:
    def __init__(self):
        self.hooks = set(os.listdir(os.path.join(HERE, "hooks")))

    def find_spec(self, name, path=None, target=None):
        if name not in self.hooks:
            return None
        self.hooks.remove(name)
        others = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
        spec = next(filter(None, (other.find_spec(name, path, target) for other in others)), None)
        if spec and isinstance(spec.loader, SourceFileLoader):
            execute = spec.loader.exec_module

            def execute_with_hook(module):
                del spec.loader.exec_module
                execute(module)
                with open(os.path.join(HERE, "hooks", name), encoding="utf-8") as hook:
                    code = compile(hook.read(), hook.name, "exec")
                exec(code, {"module": module, "Journal": Journal, "__name__": "agentrun"})

            spec.loader.exec_module = execute_with_hook
        return spec


def get_data(loader, path):
    """Cached bytecode need not be that of the source beside it, and the source is what is judged."""
    name = str(path)
    if name.startswith(ROOT + "/") and "/__pycache__/" in name and "/site-packages/" not in name:
        raise FileNotFoundError(name)
    return super(SourceFileLoader, loader).get_data(path)


sys.path[:] = [entry for entry in sys.path if entry != HERE]
if sys.version_info >= (3, 6):
    from importlib.machinery import SourceFileLoader

    SourceFileLoader.get_data = get_data
    sys.meta_path.insert(0, Finder())

    # The one that this file hides gets its turn.
    this = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)
