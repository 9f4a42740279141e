"""What outlasts a run: the connection to Ray, and the local models. The runs of a study share one venue."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager

from unrut.core.config import Config
from unrut.core.errors import ConfigError
from unrut.orchestrator.ray_pool import ray_venue
from unrut.orchestrator.runtime import Venue, inline_venue, local_models


def open_venue(configs: Sequence[Config], address: str | None) -> AbstractAsyncContextManager[Venue]:
    """For these runs, on the Ray at `address` or else on one of their own. If any of them asks for Ray, all get it."""
    models = {name for config in configs for name in local_models(config)}
    if any(config.runtime == "ray" for config in configs):
        return ray_venue(models, address)
    if address:
        raise ConfigError("An address is for Ray, so remove `runtime: inline`.")
    return inline_venue(models)
