import pytest

from unrut.cohort.planner import _read

PLAN = {
    "greedy-scoring": "Greedy scoring: Place each item.",
    "local-search": "Local search: Start anywhere. Move items.",
}


@pytest.mark.parametrize(
    "reply",
    [
        "1. Greedy scoring: Place each item.\n2. Local search: Start anywhere. Move items.",
        "Here:\n\n1. **Greedy scoring**\n   Place each item.\n\n"
        "2. **Local search**:\n   - Start anywhere.\n   - Move items.\n\nEnjoy!",
        "### 1) Greedy scoring\nPlace each item.\n\n### 2) Local search\nStart anywhere. Move items.",
        "- **Greedy scoring:** Place each item.\n- **Local search:** Start anywhere.\n\n  Move items.",
    ],
)
def test_a_plan_is_read_however_its_list_is_laid_out(reply):
    assert _read(reply) == PLAN
