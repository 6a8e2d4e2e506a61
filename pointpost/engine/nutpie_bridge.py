"""Running nutpie on a compiled density. All use of nutpie's internals is in this module."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import nutpie
import pyarrow as pa
from nutpie.compile_pymc import CompiledPyMCModel

from pointpost.common import progress
from pointpost.common.arrays import Array
from pointpost.engine.compile import native
from pointpost.engine.compile.density import Density

SCATTER = 1.5  # of the chains' first points, in each coordinate
# nutpie asks again while the density is zero, as it may be nearly all round a mode at a wall.
NEARER, NEARER_CHANCES = (1.0, 1e-3), (0.95, 0.05)
# nutpie's trajectory that is exact for N(0, I). Near half a turn, a step would only mirror a point.
EXACT_FOR_A_GAUSSIAN = {"exact_normal_trajectory": True, "max_step_size": 1.2}


class CannotStart(Exception):
    """nutpie found no first point with a finite density."""


@dataclass(frozen=True)
class Chains:
    z: Array  # (chain, draw, size)
    diverging: Array  # (chain, draw)
    steps: float  # of leapfrog, in the mean draw. The warm-up counts too.


def sample(
    density: Density,
    *,
    chains: int,
    draws: int,
    tune: int,
    target_accept: float,
    is_gaussian: bool,
    depth: int,
    seed: int,
    cores: int,
    stage: progress.Stage,
) -> Chains:
    """Chains set out near 0. Their draws are added to the `stage`'s count as they come."""
    size, before = density.size, stage.done

    def count(each: list[Any]) -> None:
        stage.done = before + sum(chain.finished_draws for chain in each)

    def initial_point(chain_seed: int) -> Array:
        rng = np.random.default_rng(chain_seed)
        return rng.uniform(-SCATTER, SCATTER, size) * rng.choice(NEARER, p=NEARER_CHANCES)

    model = CompiledPyMCModel(
        dims={},
        compiled_logp_func=native.log_density,
        compiled_expand_func=native.keep_draw,
        initial_point_func=initial_point,
        shared_data={},
        shared_var_keys={},
        user_data=density.plan,
        n_expanded=size,
        shape_info=(["z"], [slice(0, size)], [(size,)]),
        logp_func=density,
        expand_func=None,
        _n_dim=size,
        _shapes={"z": (size,)},
        _coords={},
    )
    running = nutpie.sample(
        model,
        blocking=False,
        return_raw_trace=True,
        progress_bar=False,
        draws=draws,
        tune=tune,
        chains=chains,
        cores=cores,
        seed=seed,
        target_accept=target_accept,
        maxdepth=depth,
        progress_callback=count if progress.is_shown() else None,
        **(EXACT_FOR_A_GAUSSIAN if is_gaussian else {}),
    )
    try:
        points, statistics = running.wait().get_arrow_trace()
    except KeyboardInterrupt:  # left to itself, nutpie would return half a run
        running.cancel()
        raise
    except RuntimeError as error:
        raise CannotStart from error
    finally:
        density.route.raise_failure()
    z = [pa.array(chain.column("z")).flatten().to_numpy().reshape(-1, size) for chain in points]
    diverging = [chain.column("diverging").to_numpy() for chain in statistics]
    steps = np.mean([chain.column("n_steps").to_numpy() for chain in statistics])
    stage.done = before + chains * (tune + draws)
    return Chains(np.array(z)[:, -draws:], np.array(diverging)[:, -draws:], float(steps))
