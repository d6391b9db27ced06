"""Names for the array types used throughout."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Places = NDArray[np.uint32]  # indices, where there are so many that their size matters
Mask = NDArray[np.bool_]

# From here on, float64 cannot tell neighbouring whole numbers apart.
EXACT_LIMIT = 2.0**53
