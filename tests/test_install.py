"""The environment markers in setup.cfg require only packages that have a build for the platform."""

from configparser import ConfigParser
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PLATFORM_DEPENDENT = {"tensorflow", "keras", "pot"}


def get_requirements(python, system, machine):
    """Return the entries of ``install_requires`` whose markers hold for this Python version and platform."""
    setup = ConfigParser()
    setup.read(Path(__file__).parents[1] / "setup.cfg")
    platform = {"python_version": python, "sys_platform": system, "platform_machine": machine}
    requirements = map(Requirement, setup["options"]["install_requires"].strip().splitlines())
    return [
        requirement for requirement in requirements if not requirement.marker or requirement.marker.evaluate(platform)
    ]


@pytest.mark.parametrize(
    ("python", "system", "machine", "expected"),
    [
        ("3.14", "linux", "x86_64", PLATFORM_DEPENDENT),
        ("3.14", "linux", "aarch64", PLATFORM_DEPENDENT),
        ("3.14", "darwin", "arm64", PLATFORM_DEPENDENT),
        ("3.14", "win32", "AMD64", PLATFORM_DEPENDENT),
        ("3.14", "darwin", "x86_64", {"pot"}),
        ("3.14", "win32", "ARM64", set()),
        ("3.15", "linux", "x86_64", set()),
        ("3.15", "darwin", "arm64", set()),
    ],
)
def test_requirements_match_platform_support(python, system, machine, expected):
    requirements = get_requirements(python, system, machine)
    assert {requirement.name for requirement in requirements} & PLATFORM_DEPENDENT == expected
    allows_newest_numpy = all(
        "2.6.0" in requirement.specifier for requirement in requirements if requirement.name == "numpy"
    )
    assert allows_newest_numpy == ("tensorflow" not in expected)
