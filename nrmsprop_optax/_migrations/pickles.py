"""A pickle names the module of each class, and those of format 3 have moved."""

import collections
import sys
import types

from nrmsprop_optax._nrmsprop.kernel import ScaleByNRMSPropState
from nrmsprop_optax._rprop.full_batch import ScaleByRpropState
from nrmsprop_optax._rprop.minibatch import MinibatchRpropState
from nrmsprop_optax._soap.matrix import MatrixState
from nrmsprop_optax._soap.side import Side
from nrmsprop_optax._soap.state import NRMSPropSoapState

# The last two have other fields today, so they open as they were, for `upgrade_soap_state`.
_CLASSES: dict[str, type] = {
    "_kernel": ScaleByNRMSPropState,
    "_rprop": ScaleByRpropState,
    "_minibatch_rprop": MinibatchRpropState,
    "_soap_tree": NRMSPropSoapState,
    "_matrix": MatrixState,
    "_side": Side,
    "_step_length": collections.namedtuple(
        "AutoStepLengthState", "count inner last_direction blocks"
    ),
    "_block_length": collections.namedtuple("BlockState", "size agreement share peak unit length"),
}


def register() -> None:
    for module, kind in _CLASSES.items():
        name = f"nrmsprop_optax.{module}"
        setattr(sys.modules.setdefault(name, types.ModuleType(name)), kind.__name__, kind)
