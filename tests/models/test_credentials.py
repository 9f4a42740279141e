"""What goes from the user's machine to a node, and what the node makes of it. No provider is asked anything."""

import json
import os
from unittest import mock

import pytest

from unrut.core.config.loading import load_config
from unrut.models.credentials import keys_for, take_keys

BEDROCK, VERTEX = {"name": "bedrock/converse/any"}, {"name": "vertex_ai/any"}


@pytest.fixture
def on_a_node(config, tmp_path):
    """The variables that a node has after a run has brought its own, and the notes. The laptop's files are gone."""

    def bring(model, laptop, files=(), node=()):
        with mock.patch.dict(os.environ, laptop, clear=True):
            keys = keys_for(load_config(config | {"model": model}))
        for file in files:
            file.unlink()
        with mock.patch.dict(os.environ, {"HOME": str(tmp_path), **dict(node)}, clear=True):
            notes = take_keys(keys)
            return {name: value for name, value in os.environ.items() if name != "HOME"}, notes

    return bring


def test_only_the_variables_of_the_models_go(on_a_node):
    model = {"name": "openai/any", "api_key_env": "MINE", "params": {"extra_headers": {"x-key": "os.environ/HEADER"}}}
    needed = {"MINE": "a", "HEADER": "b", "OPENAI_ORG_ID": "c"}

    assert on_a_node(model, needed | {"AWS_SECRET_ACCESS_KEY": "d", "OTHER": "e"}) == (needed, [])


@pytest.mark.parametrize(
    ("variable", "params", "arrives_as"),
    [
        ("GOOGLE_APPLICATION_CREDENTIALS", {}, "VERTEXAI_CREDENTIALS"),
        ("VERTEXAI_CREDENTIALS", {}, "VERTEXAI_CREDENTIALS"),
        ("MINE", {"vertex_credentials": "os.environ/MINE"}, "MINE"),
    ],
)
def test_the_text_of_a_vertex_key_file_goes_in_place_of_its_path(on_a_node, tmp_path, variable, params, arrives_as):
    (file := tmp_path / "key.json").write_text(text := json.dumps({"type": "service_account", "private_key": "x"}))

    assert on_a_node(VERTEX | {"params": params}, {variable: str(file)}, [file]) == ({arrives_as: text}, [])


def test_a_vertex_file_that_cannot_travel_is_named_unless_the_node_has_it_too(on_a_node, tmp_path):
    (file := tmp_path / "key.json").write_text(json.dumps({"type": "external_account"}))
    laptop = {"GOOGLE_APPLICATION_CREDENTIALS": str(file)}

    assert on_a_node(VERTEX, laptop) == (laptop, [])
    variables, (note,) = on_a_node(VERTEX, laptop, [file])
    assert (variables, note.split()[:4]) == ({}, ["GOOGLE_APPLICATION_CREDENTIALS", "names", "a", "file"])


def test_a_laptops_aws_profile_is_used_only_on_a_node_that_has_it(on_a_node, tmp_path):
    laptop = {"AWS_PROFILE": "work", "AWS_REGION": "eu-west-1"}

    variables, (note,) = on_a_node(BEDROCK, laptop)
    assert (variables, note.split()[:4]) == ({"AWS_REGION": "eu-west-1"}, ["AWS_PROFILE", "names", "a", "profile"])

    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws" / "config").write_text("[profile work]\n")
    assert on_a_node(BEDROCK, laptop) == (laptop, [])


def test_a_node_keeps_its_own_role(on_a_node):
    def role(name):
        return {
            "AWS_ROLE_ARN": name,
            "AWS_WEB_IDENTITY_TOKEN_FILE": f"/{name}/token",
            "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": f"/{name}",
        }

    assert on_a_node(BEDROCK, role("laptop"), node=role("node"))[0] == role("node")
