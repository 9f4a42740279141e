"""The settings of a run. Each field's docstring is its entry in the reference."""

from unrut.core.config.actor import ActorConfig
from unrut.core.config.method import ControllerConfig, Every, InstrumentConfig, Intent
from unrut.core.config.models import ROLES, Limits, ModelConfig, ModelSettings, Price, Role
from unrut.core.config.run import Config
from unrut.core.config.task import EvaluatorConfig, TaskConfig, ValidationConfig

__all__ = [
    "ROLES",
    "ActorConfig",
    "Config",
    "ControllerConfig",
    "EvaluatorConfig",
    "Every",
    "InstrumentConfig",
    "Intent",
    "Limits",
    "ModelConfig",
    "ModelSettings",
    "Price",
    "Role",
    "TaskConfig",
    "ValidationConfig",
]
