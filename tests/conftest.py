import os

import jax
import jax.experimental
import jax.export
from hypothesis import settings

# The tests spend their time in compiling. An empty XLA_FLAGS tests fully optimised code.
FLAGS = ["--xla_backend_optimization_level=0", "--xla_llvm_disable_expensive_passes=true"]
if jax.__version_info__ < (0, 11):  # Its older code generator takes half the time.
    FLAGS.append("--xla_cpu_use_fusion_emitters=false")
os.environ.setdefault("XLA_FLAGS", " ".join(FLAGS))
jax.config.update("jax_num_cpu_devices", 4)

if not hasattr(jax, "enable_x64"):  # The oldest JAX that the library allows has it elsewhere.
    jax.enable_x64 = jax.experimental.enable_x64

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
