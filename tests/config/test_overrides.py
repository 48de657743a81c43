import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from gradlab.config.overrides import for_hydra
from gradlab.errors import without_passwords


def as_hydra_reads(argument):
    (override,) = OverridesParser.create().parse_overrides(for_hydra([argument]))
    return OmegaConf.to_container(OmegaConf.create({"it": override.value()}), resolve=True)["it"]


@given(st.text("aß2 ,=()[]{}$#&~'\"\\:-."))
def test_a_path_arrives_as_typed(middle):
    assert as_hydra_reads(f"dataset.path=a{middle}") == f"a{middle}"


@pytest.mark.parametrize(
    ("typed", "names"),
    [
        ("[]", []),
        ("2024", ["2024"]),
        ("Price ($), net,b", ["Price ($), net", "b"]),
        ("a,größe (1)", ["a", "größe (1)"]),
        ('[it\'s, "Price ($), net"]', ["it's", "Price ($), net"]),
        ("['a, b',c]", ["a, b", "c"]),
    ],
)
def test_lists_of_columns(typed, names):
    assert as_hydra_reads(f"dataset.drop={typed}") == names


@pytest.mark.parametrize(
    "uri", ["https://me:s3cr@t@host/x", "postgresql://host/db?password=s3cr@t"]
)
def test_passwords_are_removed(uri):
    shown = without_passwords(f"Cannot reach {uri} now")
    assert "s3cr" not in shown
    assert "t@" not in shown
    assert "host" in shown
