"""A head with no CPU, and Ray's own autoscaler, which adds up to two nodes as processes on loopback.

It ends when its standard input closes. Ray's `AutoscalingCluster` is of no use here, as it runs `ray stop`.
"""

import json
import os
import sys
from pathlib import Path

folder, port = Path(sys.argv[1]), int(sys.argv[2])
head = "f" * 51 + "00000"  # The fake provider's name for it.
os.environ.update(
    HOME=str(folder),
    RAY_TMPDIR=str(folder),
    RAY_worker_niceness="0",
    RAY_FAKE_CLUSTER="1",
    RAY_enable_autoscaler_v2="1",
    RAY_OVERRIDE_NODE_ID_FOR_TESTING=head,
    RAY_CLOUD_INSTANCE_ID=head,
    RAY_NODE_TYPE_NAME="ray.head.default",
    AUTOSCALER_UPDATE_INTERVAL_S="1",
)
(folder / "ray_bootstrap_config.yaml").write_text("{}")

from ray.cluster_utils import Cluster  # noqa: E402

config = {
    "cluster_name": "test",
    "max_workers": 2,
    "idle_timeout_minutes": 0.1,
    "provider": {
        "type": "external",  # Its own name, fake_multinode, needs a file that Ray's wheel lacks.
        "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
        "gcs_address": f"127.0.0.1:{port}",
        "launch_multiple": True,
        "disable_node_updaters": True,
    },
    "head_node_type": "ray.head.default",
    "available_node_types": {
        "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "small": {"resources": {"CPU": 1, "object_store_memory": 100 * 2**20}, "node_config": {}},
    },
    **{name: [] for name in ("cluster_synced_files", "setup_commands", "head_setup_commands", "worker_setup_commands")},
}
(folder / "cluster.yaml").write_text(json.dumps(config))
settings = {"num_cpus": 0, "gcs_server_port": port, "autoscaling_config": str(folder / "cluster.yaml")}
cluster = Cluster(initialize_head=True, head_node_args=settings | {"include_dashboard": False}, enable_token_auth=True)
print(json.dumps({"address": cluster.address}), flush=True)
sys.stdin.read()
cluster.shutdown()
