import ctypes
import gc

import pytensor
import pytest
from llvmlite.binding import ExecutionEngine

pytensor.config.traceback__limit = 0  # PyTensor would note a stack for every variable that it makes
NEVER = 2**30


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Unfinished studies of the user's own must not be resumed here, nor ours left for them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POINTPOST_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True, scope="session")
def modules_by_address():
    """At each compile llvmlite searches all its modules. With thousands, that adds a minute."""
    modules, add = {}, ExecutionEngine.add_module
    search = ExecutionEngine._find_module_ptr

    def address(pointer):
        return ctypes.cast(pointer, ctypes.c_void_p).value

    def add_module(engine, module):
        modules[address(module._ptr)] = module
        add(engine, module)

    def find(engine, pointer):
        return modules.get(address(pointer)) or search(engine, pointer)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ExecutionEngine, "add_module", add_module)
        patch.setattr(ExecutionEngine, "_find_module_ptr", find)
        yield


@pytest.fixture(autouse=True, scope="module")
def one_full_collection():
    """Compiled models stay in memory. Searching them for garbage would take a tenth of the time."""
    gc.set_threshold(*gc.get_threshold()[:2], NEVER)
    gc.collect()
    gc.freeze()
