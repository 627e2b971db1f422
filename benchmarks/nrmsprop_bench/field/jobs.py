"""The jobs by name. Add one to a list."""

from collections.abc import Callable

from nrmsprop_bench.field import estimation, handling, moving_targets, networks, unseen
from nrmsprop_bench.field.job import Job


def _by_name(*jobs: Callable[[], Job]) -> dict[str, Callable[[], Job]]:
    return {job.__name__: job for job in jobs}


SEEN = _by_name(
    networks.one_batch,
    networks.digits,
    networks.contrastive,
    networks.siren,
    networks.hash_grid,
    networks.flow_matching,
    networks.lstm,
    networks.graph_network,
    estimation.gaussian,
    estimation.variational,
    estimation.raw_constants,
    estimation.cliff,
    estimation.factorisation,
    moving_targets.gan,
    moving_targets.dqn,
    handling.thawed,
    handling.applied_in_eights,
    handling.non_negative,
    handling.pruned,
    handling.clipped,
    handling.lengthened,
    handling.one_step,
    handling.three_steps,
    handling.twenty_steps,
)

UNSEEN = _by_name(
    unseen.neural_ode,
    unseen.vae,
    unseen.coupling_flow,
    unseen.experts,
    unseen.associative_recall,
    unseen.raw_prices,
    unseen.heavy_tails,
    unseen.ternary_weights,
    unseen.changing_task,
    unseen.deep_and_plain,
    unseen.phase_retrieval,
    unseen.bf16_weights,
)
JOBS = SEEN | UNSEEN
