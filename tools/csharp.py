"""Prints the generated parts of the .NET package.

`native` gives the imports, from the header that is made from the Rust source. Unlike a general generator it passes
each handle as a SafeHandle. `async` gives the Task form of each method that is written as a blocking call.
"""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
PREAMBLE = "// Made by tools/csharp.py. Run `make generated` after changing what it reads.\n#nullable enable\n"
ONE_BYTE = "MarshalAs(UnmanagedType.U1)"
SCALARS = {
    **{"void": "void", "char": "byte", "bool": "bool", "int": "int", "double": "double", "size_t": "nuint"},
    **{"int32_t": "int", "uint32_t": "uint", "int64_t": "long", "uint64_t": "ulong"},
    **{"dialogbroker_text": "byte*", "dialogbroker_switch": "int"},
}
# These are freed before the call that got them returns, or are lent, so they need no SafeHandle.
SHORT_LIVED = {"Batch", "Buffer", "Rows", "Work", "Call"}
# These only read a field, for each message, so the collector can wait for them.
INSTANT = {"dialogbroker_batch_count", "dialogbroker_batch_get"}


def pascal(name: str) -> str:
    return name.lower().removeprefix("dialogbroker_").title().replace("_", "")


class Header:
    def __init__(self) -> None:
        text = re.sub(r"(?m)^\s*(//|#).*$", "", (ROOT / "include" / "dialogbroker.h").read_text(encoding="utf-8"))
        self.text = " ".join(text.split())
        self.opaque = {pascal(name) for name in re.findall(r"typedef struct \w+ (\w+);", self.text)}
        self.callbacks = {
            name: (result, parameters)
            for result, name, parameters in re.findall(r"typedef (\w+) \(\*(\w+)\)\((.*?)\);", self.text)
        }

    def declare(self, declaration: str, is_safe: bool = False) -> tuple[str, str]:
        """The C# type and the name in a C declaration."""
        parts = re.fullmatch(r"(?:const )?(\w+) ?(\**)(\w*)", declaration.strip())
        assert parts, declaration
        base, stars, name = parts.groups()
        if base in self.callbacks:
            result, parameters = self.callbacks[base]
            types = [self.declare(part)[0] for part in [*parameters.split(","), result]]
            return f"delegate* unmanaged<{', '.join(types)}>", name
        if pascal(base) not in self.opaque:
            return SCALARS.get(base, pascal(base)) + stars, name
        is_held = is_safe and stars == "*" and pascal(base) not in SHORT_LIVED and "const" in declaration
        return f"{pascal(base)}Handle" if is_held else "nint" + stars[1:], name

    def types(self) -> list[str]:
        lines = []
        for kind, body, name in re.findall(r"typedef (enum|struct) \{(.*?)\} (\w+);", self.text):
            if kind == "enum":
                members = [f"{pascal(word)} = {number}," for word, number in re.findall(r"(\w+) = (\d+)", body)]
            else:
                members = [self.field(field) for field in body.split(";") if field.strip()]
            lines += [f"internal {kind} {pascal(name)}", "{", *(f"    {member}" for member in members), "}", ""]
        return lines

    def field(self, field: str) -> str:
        declaration, bracket, length = field.replace("uint8_t", "char").partition("[")
        kind, name = self.declare(declaration)
        return f"public {'fixed ' * bool(bracket)}{kind} {pascal(name)}{bracket}{length};"

    def functions(self) -> list[str]:
        lines = []
        for start, parameters in re.findall(r"(?<=[;{]) ((?:const )?\w+ \**dialogbroker_\w+)\(([^()]*)\);", self.text):
            result, name = self.declare(start)
            declared = [self.declare(part, True) for part in parameters.split(",") if part != "void"]
            listed = ", ".join(f"[{ONE_BYTE}] " * (kind == "bool") + f"{kind} @{name}" for kind, name in declared)
            returns = f"[return: {ONE_BYTE}] " * (result == "bool")
            attributes = 'DllImport("dialogbroker")' + ", SuppressGCTransition" * (name in INSTANT)
            lines += [f"[{attributes}] {returns}internal static extern {result} {name}({listed});"]
        return lines


def native() -> str:
    header = Header()
    body = "".join(f"    {line}".rstrip() + "\n" for line in header.types() + header.functions())
    return (
        "#pragma warning disable CS0649\nusing System.Runtime.InteropServices;\n\nnamespace DialogBroker;\n\n"
        f"internal static unsafe partial class Native\n{{\n{body}}}\n"
    )


def task_form(method: re.Match[str]) -> str:
    docs, access, result, name, parameters, body = method.groups()
    task = "Task" if result == "void" else f"Task<{result}>"
    parameters += ", " * bool(parameters) + "CancellationToken cancellationToken = default"
    body = body.replace("Call.Blocking()", "new AsyncCall(cancellationToken)")
    body = re.sub(r"(?m)^( +)(call\.Finish\()", r"\1return \2", body)
    return f"{docs}    {access}{task} {name}Async({parameters})\n{body}"


def asynchronous() -> str:
    method = re.compile(
        r"((?:    ///.*\n)*)    ((?:public|internal) (?:static |override )?)(.+) (\w+)\(([^{;]*)\)\n"
        r"(    \{\n        using var call = Call\.Blocking\(\);\n(?:(?:        .*)?\n)*?    \}\n)"
    )
    text = "using static DialogBroker.Arguments;\nusing static DialogBroker.Native;\n\nnamespace DialogBroker;\n"
    for source in sorted((ROOT / "dotnet" / "DialogBroker").glob("*.cs")):
        code = source.read_text(encoding="utf-8")
        if methods := [task_form(found) for found in method.finditer(code)]:
            text += f"\nunsafe partial class {source.name.partition('.')[0]}\n{{\n" + "\n".join(methods) + "}\n"
    return text


print(PREAMBLE + {"native": native, "async": asynchronous}[sys.argv[1]](), end="")
