"""Checks that what an installer would choose on each platform has wheels, so that no user needs a compiler.

It takes the path of uv. Nothing is installed or run: this shows only that the dependencies resolve.
"""

import os
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement

PROJECT = Path(__file__).parent.parent / "pyproject.toml"
RUNTIME = "onnxruntime"
PYTHONS = ("3.11", "3.12", "3.13", "3.14", "3.15")


@dataclass(frozen=True)
class Platform:
    """A kind of machine, and the versions of Python on which it gets the embedding runtime."""

    name: str
    target: str  # as uv names it
    system: str
    machine: str
    with_runtime: tuple[str, ...]
    macos: int = 0


PLATFORMS = [
    Platform("Linux x86-64", "x86_64-manylinux_2_28", "linux", "x86_64", PYTHONS[:4]),
    Platform("Linux Arm", "aarch64-manylinux_2_28", "linux", "aarch64", PYTHONS[:4]),
    Platform("Windows x86-64", "x86_64-pc-windows-msvc", "win32", "AMD64", PYTHONS[:4]),
    Platform("macOS 14 Arm", "aarch64-apple-darwin", "darwin", "arm64", PYTHONS[:4], macos=14),
    Platform("macOS 13 Arm", "aarch64-apple-darwin", "darwin", "arm64", PYTHONS[:3], macos=13),
    Platform("macOS 12 Arm", "aarch64-apple-darwin", "darwin", "arm64", PYTHONS[:2], macos=12),
    Platform("macOS 15 Intel", "x86_64-apple-darwin", "darwin", "x86_64", PYTHONS[:3], macos=15),
    Platform("macOS 13 Intel", "x86_64-apple-darwin", "darwin", "x86_64", PYTHONS[:3], macos=13),
    Platform("macOS 12 Intel", "x86_64-apple-darwin", "darwin", "x86_64", PYTHONS[:2], macos=12),
]


def compile_with_uv(*arguments: str, wanted: str = "", macos: int = 0) -> subprocess.CompletedProcess[str]:
    command = [sys.argv[1], "pip", "compile", "--quiet", "--no-header", "--no-annotate"]
    command += ["--python", sys.executable, *arguments]  # or uv would search this machine for each version
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": f"{macos}.0"} if macos else None
    return subprocess.run(command, input=wanted, env=environment, capture_output=True, text=True)


def chosen_versions() -> list[str]:
    """Return what an installer chooses today, with markers. It prefers a newer source archive to an older wheel.

    The runtime has no source archive, so an installer does go back for its wheel, and it keeps its ranges.
    """
    done = compile_with_uv(str(PROJECT), "--universal", "--python-version", PYTHONS[0], "--no-emit-package", RUNTIME)
    if done.returncode:
        sys.exit(done.stderr)
    declared = tomllib.loads(PROJECT.read_text(encoding="utf-8"))["project"]["dependencies"]
    return done.stdout.splitlines() + [line for line in declared if line.startswith(RUNTIME)]


def applying(lines: list[str], platform: Platform, python: str) -> list[Requirement]:
    """Return the requirements that hold on a platform. uv can't be told another system's release."""
    environment = {
        "sys_platform": platform.system,
        "platform_machine": platform.machine,
        "platform_release": f"{platform.macos + 9}.6.0" if platform.macos else "",
        "python_version": python,
        "python_full_version": f"{python}.0",
    }
    return [each for each in map(Requirement, lines) if not each.marker or each.marker.evaluate(environment)]


def problem(chosen: list[str], platform: Platform, python: str) -> str:
    """Return what is wrong on a platform, or "". The lists of wheels are in uv's cache by now."""
    requirements = applying(chosen, platform, python)
    if any(each.name == RUNTIME for each in requirements) != (python in platform.with_runtime):
        return f"The markers of {RUNTIME} in pyproject.toml disagree with the table in .ci/platforms.py."
    wanted = "\n".join(f"{each.name}{each.specifier}" for each in requirements)
    target = ["--python-platform", platform.target, "--python-version", python]
    options = ["--offline", "--no-deps", "--only-binary", ":all:"]
    done = compile_with_uv("-", *target, *options, wanted=wanted, macos=platform.macos)
    return done.stderr if done.returncode else ""


def main() -> None:
    chosen = chosen_versions()
    problems = []
    for platform in PLATFORMS:
        for python in PYTHONS:
            found = problem(chosen, platform, python)
            if found:
                problems.append(f"{platform.name}, Python {python}: {found}")
    if problems:
        sys.exit("\n".join(problems))
    print(f"{len(PLATFORMS)} platforms have wheels for Python {PYTHONS[0]} to {PYTHONS[-1]}.")


if __name__ == "__main__":
    main()
