"""NRMSProp and the Rprop family as Optax transformations."""

from nrmsprop_optax._as_printed import nrmsprop_as_printed
from nrmsprop_optax._auto import nrmsprop_auto
from nrmsprop_optax._block_length import BlockState
from nrmsprop_optax._describe import describe_soap
from nrmsprop_optax._flat_spot import flat_spot_sigmoid
from nrmsprop_optax._kernel import ScaleByNRMSPropState
from nrmsprop_optax._matrix import MatrixState
from nrmsprop_optax._minibatch_rprop import MinibatchRpropState, minibatch_rprop
from nrmsprop_optax._nrmsprop import nrmsprop, nrmspropw, scale_by_nrmsprop
from nrmsprop_optax._rprop import ScaleByRpropState, rprop, scale_by_rprop
from nrmsprop_optax._side import Side
from nrmsprop_optax._soap import nrmsprop_soap, scale_by_nrmsprop_soap
from nrmsprop_optax._soap_tree import NRMSPropSoapState
from nrmsprop_optax._step_length import AutoStepLengthState, auto_step_length, step_lengths
from nrmsprop_optax._upgrade import upgrade_soap_state

__version__ = "0.3.0"

__all__ = [
    "AutoStepLengthState",
    "BlockState",
    "MatrixState",
    "MinibatchRpropState",
    "NRMSPropSoapState",
    "ScaleByNRMSPropState",
    "ScaleByRpropState",
    "Side",
    "auto_step_length",
    "describe_soap",
    "flat_spot_sigmoid",
    "minibatch_rprop",
    "nrmsprop",
    "nrmsprop_as_printed",
    "nrmsprop_auto",
    "nrmsprop_soap",
    "nrmspropw",
    "rprop",
    "scale_by_nrmsprop",
    "scale_by_nrmsprop_soap",
    "scale_by_rprop",
    "step_lengths",
    "upgrade_soap_state",
]
