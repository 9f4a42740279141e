"""What languages are called, in configs, on code fences and in file names."""

import unicodedata

# A language's first name is its own, and its first suffix the usual one.
_LANGUAGES = (
    (("python", "py", "python3"), (".py",)),
    (("c",), (".c", ".h")),
    (("cpp", "c++", "cxx", "cc"), (".cpp", ".cc", ".cxx", ".hpp")),
    (("rust", "rs"), (".rs",)),
    (("go", "golang"), (".go",)),
    (("java",), (".java",)),
    (("javascript", "js", "node"), (".js", ".mjs", ".cjs", ".jsx")),
    (("typescript", "ts"), (".ts", ".tsx")),
    (("bash", "sh", "shell"), (".sh",)),
    (("csharp", "c#", "cs"), (".cs",)),
    (("cuda", "cu"), (".cu",)),
    (("fortran", "f90"), (".f90",)),
    (("haskell", "hs"), (".hs",)),
    (("julia", "jl"), (".jl",)),
    (("kotlin", "kt"), (".kt",)),
    (("ruby", "rb"), (".rb",)),
    (("actions",), (".actions",)),
    (("text", "txt", "plaintext", "markdown", "md"), (".txt", ".md")),
)
_BY_NAME = {name: names[0] for names, _ in _LANGUAGES for name in names}
_BY_SUFFIX = {suffix: names[0] for names, suffixes in _LANGUAGES for suffix in suffixes}
_SUFFIXES = {names[0]: suffixes[0] for names, suffixes in _LANGUAGES}


def canonical(language: str) -> str:
    """`C++` and `cxx` are `cpp`. A name that is not known stands for itself."""
    name = unicodedata.normalize("NFKC", language).strip().lower().removesuffix(".")
    return _BY_NAME.get(name, name)


def suffix_of(language: str) -> str:
    name = canonical(language)
    return _SUFFIXES.get(name) or (f".{name}" if name.isalnum() else ".txt")


def language_of(path: str) -> str | None:
    return _BY_SUFFIX.get("." + path.rpartition(".")[2].lower())
