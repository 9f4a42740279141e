import pytest

from unrut.cohort.duplicates import fingerprint
from unrut.core.languages import suffix_of


def same(one: str, other: str, language: str = "python") -> bool:
    path = f"solution{suffix_of(language)}"
    return fingerprint({path: one}, language) == fingerprint({path: other}, language)


# AA, BB and CC are local names.
PROGRAMS = {
    "python": """
def f(AA, *, BB=2):
    def inner(CC):
        nonlocal BB
        try:
            BB = CC.size + BB
        except OSError as AA:
            return AA
    with open("log") as CC:
        return [inner(BB) for BB in sorted(AA, key=lambda CC: -CC)], f"{CC!r}"
""",
    "c": "int f(int *AA) { int BB = 2; for (int CC = 0; CC < 9; CC++) { BB += AA[CC]; } return BB; }",
    "cpp": "int f(const vector<int>& AA, int CC) { vector<int> BB(CC); for (auto& CC : AA) BB[CC] = 2; return BB[0]; }",
    "go": "package a\nfunc f(AA []int) int { BB := 2; for _, CC := range AA { BB += CC }; return BB }",
    "java": "class A { int f(int[] AA) { int BB = 2; for (int CC : AA) { BB += CC; } return BB + AA.length; } }",
    "javascript": "function f(AA) { let BB = 2; for (const CC of AA) { BB += CC; } return AA.map(CC => CC + BB); }",
    "typescript": "function f(AA: number[]): number { let BB = 2; for (const CC of AA) { BB += CC; } return BB; }",
    "rust": "fn f(AA: &[i32]) -> i32 { let mut BB = 2; for CC in AA.iter().map(|CC| CC + 1) { BB += CC; } BB }",
}


def named(language: str, *names: str) -> str:
    return PROGRAMS[language].replace("AA", names[0]).replace("BB", names[1]).replace("CC", names[2])


@pytest.mark.parametrize("language", PROGRAMS)
def test_local_names_comments_and_layout_make_no_difference(language):
    comment = "# A new idea.\n" if language == "python" else "/* A new idea. */\n"
    retold = comment + named(language, "items", "size", "x").replace("(", "(  ").replace("\n", "\r\n\r\n")
    assert same(named(language, "a", "b", "c"), retold, language)


@pytest.mark.parametrize("language", PROGRAMS)
@pytest.mark.parametrize(("old", "new"), [("2", "3"), (" f(", " g("), (" b", " a")])
def test_literals_top_level_names_and_other_variables_are_changes(language, old, new):
    program = named(language, "a", "b", "c")
    assert not same(program, new.join(program.rsplit(old, 1)), language)


def test_docstrings_quotes_brackets_and_trailing_commas_are_layout_in_python():
    assert same(
        "def f(x):\n\treturn g(x, 'a') + 1", '"""Module."""\ndef f(y):\n  """Better."""\n  return (g(y, "a",) + 1)'
    )


@pytest.mark.parametrize(
    ("language", "program", "one", "other"),
    [
        ("python", "def f(x): return @@(x)", "min", "max"),
        ("python", "def f(x): return x.@@", "real", "imag"),
        ("python", "def f(@@): return g(@@=@@)", "low", "high"),
        ("python", "def f(@@, z): return @@ - z\nf(a=1, z=2)", "a", "b"),
        ("python", "@@ = 1\ndef f(): return @@", "a", "b"),
        ("python", "def f():\n  global @@\n  @@ = 1", "a", "b"),
        ("python", "def f(x, @@=@@): return @@(x)", "min", "max"),
        ("python", "def f(x):\n  y = [@@ for @@ in x]\n  return @@(y)", "min", "max"),
        ("python", "def f(): return [@@ for @@ in @@]", "xs", "ys"),
        ("python", "def f(x):\n  g = lambda @@: @@\n  return @@(x)", "min", "max"),
        ("python", "def f():\n  @@ = 1\n  class A:\n    @@ = 2\n  return A", "a", "b"),
        ("python", "class A:\n  def @@(self): pass", "a", "b"),
        ("python", "def f(x):\n  g([(@@ := y) for y in x])\n  return a", "a", "b"),
        ("python", "def f():\n  a = 1\n  def g():\n    nonlocal a\n    @@ = 2\n  return g, a", "a", "b"),
        ("python", "def f():\n  import @@.path\n  @@ = @@.path", "os", "sys"),
        ("python", "def f(x):\n  match x:\n    case [a]: pass\n  @@ = @@ + 1", "a", "b"),
        ("python", "def f(@@: @@): pass", "int", "str"),
        ("python", "def f(@@x): pass", "*", "**"),
        ("python", "def f(x): return @@", "1", "1.0"),
        ("python", "def f(@@): return eval('a')", "a", "b"),
        ("python", "def f(@@): return f'{@@=}'", "a", "b"),
        ("python", "def f(x): return f'{x:@@}'", ".2f", ".3f"),
        ("python", "def f(): return '@@\\n'", "a b", "a  b"),
        ("python", "def f(): return '# @@'", "a", "b"),
        ("python", "def f(x): return x[0@@]", "", ","),
        ("python", "def f(x): return @@ * 2", "(x + 1)", "x + 1"),
        ("python", "def f(x):\n  for y in x:\n    g(y)\n@@h()", "  ", "    "),
        ("python", "def f(x):\n  y = x\n@@return y", "  ", "    "),
        ("c", "int f() { { int @@ = 1; } return @@; }", "a", "b"),
        ("c", "int f() { extern int @@; return @@; }", "a", "b"),
        ("c", "#define NEXT (a + 1)\nint f(int @@) { return NEXT; }", "a", "b"),
        ("c", "#define SIZE @@\nint v[SIZE];", "1", "2"),
        ("cpp", "int f() { int @@(int); return @@(1); }", "abs", "labs"),
        ("cpp", "int f(int @@) { return std::@@(@@, 1); }", "min", "max"),
        ("cpp", "int f(int @@) { vector<int> v(a); return v.size(); }", "a", "b"),
        ("go", "package a\nfunc f(@@ int) P { return P{@@: @@} }", "x", "y"),
        ("go", "package a\nfunc f() int { @@ := @@; return @@ }", "x", "y"),
        ("java", "class A { int f(int @@) { return @@(@@); } }", "min", "max"),
        ("java", "class A { int @@ = 1; }", "a", "b"),
        ("javascript", "function f(@@) { return {@@}; }", "a", "b"),
        ("javascript", "function f(v) { for (@@ of v) g(@@); }", "a", "b"),
        ("javascript", "function f() { return `a@@${1}`; }", " ", "  "),
        ("javascript", "function f() { return@@1; }", " ", "\n"),
        ("rust", 'fn f(@@: i32) { println!("{a}"); }', "a", "b"),
        ("rust", 'fn f(@@: P) { println!("{}", @@.@@); }', "a", "b"),
        ("rust", "fn f(x: E) { if let @@ = x { g(); } }", "None", "Empty"),
        ("rust", "fn f(x: E) { if let Some(@@) = x { g(); } else { @@(); } }", "a", "b"),
        ("ruby", "x = 1 # @@", "a", "b"),
        ("haskell", "f = do\n  a\n@@b", "  ", "    "),
        ("text", "It is @@.", "warm", "Warm"),
        ("text", "Roses are red,@@violets are blue.", " ", "\n"),
    ],
)
def test_whatever_may_change_the_result_is_a_change(language, program, one, other):
    assert not same(program.replace("@@", one), program.replace("@@", other), language)


def test_prose_and_unknown_languages_ignore_insignificant_white_space():
    assert same("One  line.\n\nAnother.", " One line. \r\n\r\n\r\nAnother.\n", "text")
    assert same("f = do\n  a", "\nf = do  \r\n  a\n", "haskell")


def test_every_file_and_its_path_count_but_not_their_order():
    files = {"a.py": "x = 1", "b.c": "int y;"}
    assert fingerprint(files, "python") == fingerprint({"b.c": "int  y; // y", "a.py": "x=1"}, "python")
    assert fingerprint(files, "python") != fingerprint({"a.py": "x = 1", "c.c": "int y;"}, "python")
    assert fingerprint(files, "python") != fingerprint({"a.py": "x = 1"}, "python")


@pytest.mark.parametrize("language", ["python", "javascript"])
@pytest.mark.parametrize(
    "text",
    ["\0 def (", "x = " + "(" * 9000 + "1" + ")" * 9000, "x = " + "1 + " * 9000 + "1", "x = 1\n" * 200_000],
    ids=["noise", "brackets", "long sum", "huge"],
)
def test_any_text_has_a_fingerprint_of_its_own(text, language):
    assert same(text, text + "\n", language)
    assert not same(text, "y" + text, language)


def test_a_candidate_raises_no_warnings_here(recwarn):
    assert same("x = '\\d'", "x  =  '\\d'")
    assert not recwarn
