import gc
import os
import tempfile

import jax
import jax.experimental
import jax.export
import pytest
from hypothesis import settings

# JAX's caches hold millions of objects, and at the default threshold scanning them takes a tenth
# of the time.
gc.set_threshold(200_000, 20, 50)

# The tests spend their time in compiling. An empty XLA_FLAGS tests fully optimised code.
FLAGS = ["--xla_backend_optimization_level=0", "--xla_llvm_disable_expensive_passes=true"]
if jax.__version_info__ < (0, 11):  # Its older code generator takes half the time.
    FLAGS.append("--xla_cpu_use_fusion_emitters=false")
os.environ.setdefault("XLA_FLAGS", " ".join(FLAGS))
# Workers and the processes that tests start inherit the variables, and so share one cache.
if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
    CACHE = tempfile.TemporaryDirectory()
    os.environ["JAX_COMPILATION_CACHE_DIR"] = CACHE.name
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
jax.config.update("jax_compilation_cache_dir", os.environ["JAX_COMPILATION_CACHE_DIR"])
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
jax.config.update("jax_num_cpu_devices", 4)

if not hasattr(jax, "enable_x64"):  # The oldest JAX that the library allows has it elsewhere.
    jax.enable_x64 = jax.experimental.enable_x64

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="module")
def freed_programs():
    """Each compiled program maps some memory, and Linux limits a process's maps."""
    yield
    jax.clear_caches()
    gc.collect()
