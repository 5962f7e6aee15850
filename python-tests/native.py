"""Fixtures that build the C and C# programs against the library that `make` has built."""

import os
import shutil
import subprocess

import pytest

from support import ROOT

BUILT = ROOT / "target" / os.environ.get("DIALOGBROKER_BUILD", "debug")
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    run(ROOT / "broker-ffi/install/install", BUILT, prefix)
    return prefix


@pytest.fixture(scope="session")
def compile_c(prefix):
    def compile_c(source, *flags):
        environment = {**os.environ, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
        found = run("pkg-config", "--cflags", "--libs", "dialogbroker", env=environment).split()
        program = prefix / source.stem
        run("cc", "-std=c99", "-g", *STRICT, *flags, source, *found, f"-Wl,-rpath,{prefix}/lib", "-o", program)
        return program

    return compile_c


@pytest.fixture(scope="session")
def dotnet():
    if not shutil.which("dotnet"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no .NET SDK, so the .NET tests did not run")
    return lambda verb, *rest, **options: run(
        "dotnet", verb, *rest, "--disable-build-servers", f"-p:NativeDir={BUILT}", **options
    )


@pytest.fixture(scope="session")
def csharp(dotnet, tmp_path_factory):
    output = tmp_path_factory.mktemp("csharp")
    dotnet("build", ROOT / "dotnet/Tests", "--output", output)
    return ["dotnet", output / "Tests.dll"]


@pytest.fixture(scope="session")
def c_actor(compile_c):
    return [compile_c(ROOT / "broker-ffi/tests/actor.c")]
