"""NRMSProp and the Rprop family as Optax transformations."""

from nrmsprop_optax._auto.block import BlockState
from nrmsprop_optax._auto.mean import MeanState
from nrmsprop_optax._auto.optimizer import nrmsprop_auto
from nrmsprop_optax._auto.readers import averaged_params, step_lengths
from nrmsprop_optax._auto.share import ShareState
from nrmsprop_optax._auto.state import AutoStepLengthState
from nrmsprop_optax._auto.step_length import auto_step_length
from nrmsprop_optax._migrations import pickles
from nrmsprop_optax._migrations.upgrade import upgrade_soap_state
from nrmsprop_optax._nrmsprop.as_printed import nrmsprop_as_printed
from nrmsprop_optax._nrmsprop.kernel import ScaleByNRMSPropState
from nrmsprop_optax._nrmsprop.optimizer import nrmsprop, nrmspropw, scale_by_nrmsprop
from nrmsprop_optax._plan import Layout, LeafPlan, plan_leaves
from nrmsprop_optax._rprop.flat_spot import flat_spot_sigmoid
from nrmsprop_optax._rprop.full_batch import ScaleByRpropState, rprop, scale_by_rprop
from nrmsprop_optax._rprop.minibatch import MinibatchRpropState, minibatch_rprop
from nrmsprop_optax._soap.describe import describe_soap, leaf_treatments
from nrmsprop_optax._soap.matrix import MatrixState
from nrmsprop_optax._soap.optimizer import nrmsprop_soap, scale_by_nrmsprop_soap
from nrmsprop_optax._soap.side import Side
from nrmsprop_optax._soap.state import NRMSPropSoapState

__version__ = "0.4.0.dev1"

__all__ = [
    "AutoStepLengthState",
    "BlockState",
    "Layout",
    "LeafPlan",
    "MatrixState",
    "MeanState",
    "MinibatchRpropState",
    "NRMSPropSoapState",
    "ScaleByNRMSPropState",
    "ScaleByRpropState",
    "ShareState",
    "Side",
    "auto_step_length",
    "averaged_params",
    "describe_soap",
    "flat_spot_sigmoid",
    "leaf_treatments",
    "minibatch_rprop",
    "nrmsprop",
    "nrmsprop_as_printed",
    "nrmsprop_auto",
    "nrmsprop_soap",
    "nrmspropw",
    "plan_leaves",
    "rprop",
    "scale_by_nrmsprop",
    "scale_by_nrmsprop_soap",
    "scale_by_rprop",
    "step_lengths",
    "upgrade_soap_state",
]

pickles.register()
