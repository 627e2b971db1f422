"""NRMSProp and the Rprop family as Optax transformations."""

from nrmsprop_optax._as_printed import nrmsprop_as_printed
from nrmsprop_optax._describe import describe_soap
from nrmsprop_optax._flat_spot import flat_spot_sigmoid
from nrmsprop_optax._frame import Frame
from nrmsprop_optax._kernel import ScaleByNRMSPropState
from nrmsprop_optax._matrix import MatrixState
from nrmsprop_optax._minibatch_rprop import MinibatchRpropState, minibatch_rprop
from nrmsprop_optax._nrmsprop import nrmsprop, nrmspropw, scale_by_nrmsprop
from nrmsprop_optax._rprop import ScaleByRpropState, rprop, scale_by_rprop
from nrmsprop_optax._soap import NRMSPropSoapState, nrmsprop_soap, scale_by_nrmsprop_soap
from nrmsprop_optax._upgrade import upgrade_soap_state

__version__ = "0.2.0"

__all__ = [
    "Frame",
    "MatrixState",
    "MinibatchRpropState",
    "NRMSPropSoapState",
    "ScaleByNRMSPropState",
    "ScaleByRpropState",
    "describe_soap",
    "flat_spot_sigmoid",
    "minibatch_rprop",
    "nrmsprop",
    "nrmsprop_as_printed",
    "nrmsprop_soap",
    "nrmspropw",
    "rprop",
    "scale_by_nrmsprop",
    "scale_by_nrmsprop_soap",
    "scale_by_rprop",
    "upgrade_soap_state",
]
