"""A real regression for `xla-bisect triage`: jax 0.4.32 cannot sort more than 16 arrays together on a CPU."""

import jax
import numpy as np

arrays = [np.array([3, 1, 2], np.int32)] * 17
assert jax.lax.sort(arrays)[-1].tolist() == [1, 2, 3]
