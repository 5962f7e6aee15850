"""The C library and the .NET package, as they are installed."""

import os
import re

import dialogbroker
from native import STRICT, run
from support import ROOT


def test_the_c_promises_hold_with_no_leak_or_stray_access(compile_c, tmp_path):
    run(compile_c(ROOT / "broker-ffi/tests/promises.c", "-fsanitize=address,undefined", "-pthread"), cwd=tmp_path)


def test_the_header_is_clean_as_cpp():
    run("c++", "-xc++", "-fsyntax-only", *STRICT, "-", input=f'#include "{ROOT}/include/dialogbroker.h"')


def test_both_libraries_export_exactly_what_the_header_declares(prefix):
    code = re.sub(r"//.*", "", (ROOT / "include/dialogbroker.h").read_text())
    for library, flag in [("so", "--dynamic"), ("a", "--extern-only")]:
        listed = run("nm", flag, "--defined-only", "--format=just-symbols", prefix / f"lib/libdialogbroker.{library}")
        assert set(listed.split()) == set(re.findall(r"(dialogbroker_\w+)\(", code))


def test_the_c_example_builds_against_the_installed_library(prefix, compile_c, tmp_path):
    run("cmake", ROOT / "examples/c", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    run("cmake", "--build", tmp_path)
    for program in [compile_c(ROOT / "examples/c/orders.c"), tmp_path / "orders", tmp_path / "orders-static"]:
        assert run(program, cwd=tmp_path) == "paid\n"


def test_the_dotnet_promises_hold(csharp, tmp_path):
    assert len(run(*csharp, cwd=tmp_path).splitlines()) >= 8


def test_a_project_elsewhere_restores_the_package_and_runs_the_dotnet_page(dotnet, tmp_path):
    dotnet("pack", ROOT / "dotnet/DialogBroker", "--output", tmp_path / "feed")
    code = "\n".join(re.findall(r"(?ms)^```csharp\n(.*?)^```", (ROOT / "docs/dotnet.md").read_text()))
    (tmp_path / "Program.cs").write_text(code)
    (tmp_path / "App.csproj").write_text(f"""<Project Sdk="Microsoft.NET.Sdk">
        <PropertyGroup><OutputType>Exe</OutputType><TargetFramework>net10.0</TargetFramework>
        <ImplicitUsings>enable</ImplicitUsings><UseAppHost>false</UseAppHost></PropertyGroup>
        <ItemGroup><PackageReference Include="DialogBroker" Version="{dialogbroker.__version__}" /></ItemGroup>
        </Project>""")
    environment = {**os.environ, "NUGET_PACKAGES": str(tmp_path / "packages")}
    dotnet("build", "--source", tmp_path / "feed", "--output", "out", cwd=tmp_path, env=environment)
    assert run("dotnet", "out/App.dll", cwd=tmp_path).splitlines() == re.findall(r"// prints: (.*)", code)


def test_no_binding_lacks_an_operation_that_another_has():
    def snake(names):
        return {re.sub(r"(?<!^)([A-Z])", r"_\1", name).lower() for name in names}

    def read(*patterns):
        return "".join(file.read_text() for pattern in patterns for file in ROOT.glob(pattern))

    classes = [dialogbroker.Broker, dialogbroker.Transaction, dialogbroker.Activation]
    python = {name for cls in classes for name in dir(cls) if name[0] != "_"}
    python |= {name for name in dialogbroker.__all__ if name.islower() and name[0] != "_"}
    c = set(re.findall(r"dialogbroker_(?:tx_|activation_)?(\w+)\(", read("include/*.h")))
    sources = read(*(f"dotnet/DialogBroker/{name}*.cs" for name in ["Broker", "Transaction", "Activation"]))
    csharp = snake(re.findall(r"(?m)^    public [^(=\n]*? (\w+?)(?:Async)?(?:<T>)?(?:\(|$| =>)", sources))
    rust = set(
        re.findall(
            r"\w+",
            read(
                "broker-core/src/client/*.rs",
                "broker-core/src/client/*/*.rs",
                "broker-sql/src/*.rs",
                "broker-net/src/lib.rs",
            ),
        )
    )
    # What Python spells as an argument or puts elsewhere, and what is only a language's own plumbing.
    python |= {"multicast", "purge_dead_letters", "rollback_to", "open_for_testing", "version"}
    python |= {"end_conversation_with_error", "end_conversation_with_cleanup"}
    plumbing = r"(call|batch|buffer|rows|cursor|id|last|work|savepoint|transport|procedures)_.*|free|begin_with|conclude|set_logger|dispose|number"
    renamed = {"begin": "transaction", "begin_transaction": "transaction", "get_stats": "stats"}
    for other in [c, csharp]:
        assert {renamed.get(name, name) for name in other if not re.fullmatch(plumbing, name)} == python
    assert {name for name in python - rust if not name.startswith("end_conversation_with_")} <= {
        *["purge_dead_letters", "open_for_testing", "version", "committed"]
    }
