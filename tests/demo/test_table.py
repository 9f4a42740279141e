import pytest

from unrut.core.errors import ConfigError
from unrut.demo.table import read_table

X = (1, 2.5, 3, 4, 5, 6, 7, 8)
Y = (0.5, -1.25, 1234.5, 12, 7.75, 15000, 0.001, 3)
ROWS = "".join(f"{x},{y}\n" for x, y in zip(X, Y, strict=True))
CLEAN = "Time,Signal\n" + ROWS
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def read(tmp_path, content):
    path = tmp_path / "data.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path)


SAVED = {
    "clean": CLEAN,
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "aligned with spaces": CLEAN.replace(",", "    "),
    "decimal commas": EUROPEAN,
    "grouped with points": EUROPEAN.replace("1234", "1.234").replace("15000", "15.000"),
    "grouped with spaces": EUROPEAN.replace("15000", "15\u202f000"),
    "grouped with commas": CLEAN.replace("15000", '"15,000"'),
    "title and footnote": f"Trial of May, 2020\n\n{CLEAN}\nSource: our own lab\n",
    "empty rows and columns": CLEAN.replace("\n", ",\n,,\n"),
    "a row of units": CLEAN.replace("Signal\n", "Signal\n(s),[mV]\n"),
    "comment": CLEAN.replace("4,12", "# the second day\n4,12"),
    "exponents and a true minus": CLEAN.replace("0.001", "1E-3").replace("-1.25", "\u22121.25"),
    "descending": "Time,Signal\n" + "\n".join(reversed(ROWS.split())),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    table = read(tmp_path, content)
    assert (table.names, table.x, table.y) == (("Time", "Signal"), X, Y)


def test_a_table_without_a_header_keeps_its_first_row(tmp_path):
    table = read(tmp_path, ROWS)
    assert (table.names, table.x) == (("x", "y"), X)


BAD = {
    r'csv:2: "n/a" is not a number': CLEAN.replace("0.5", "n/a"),
    r'csv:5: "#DIV/0!" is not a number': CLEAN.replace("4,12", "#DIV/0!,12"),
    r'csv:10: "Total" is not a number': CLEAN + "Total,99\n",
    r"csv:9: 1 value,": CLEAN.replace("8,3", "8,"),
    r"csv:2: 3 values,": CLEAN.replace("\n", ",1\n"),
    r'csv:5: "1e999" is out of range': CLEAN.replace("4,12", "4,1e999"),
    r"csv:3: .* another decimal mark": EUROPEAN.replace("-1,25", "-1.25"),
    r'csv:1: "1.100" could be a decimal': "".join(f"{n};{n}.100\n" for n in range(1, 9)),
    r'csv:1: "1,100" could be a decimal': "".join(f"{n}\t{n},100\n" for n in range(1, 9)),
    r"second column is the same": "".join(f"{n},1\n" for n in range(9)),
    r"2 rows of two numbers": "1,2\n3,4\n",
    r"0 rows of two numbers": "",
}


@pytest.mark.parametrize(("message", "content"), BAD.items(), ids=list(BAD))
def test_a_bad_or_ambiguous_table_is_refused_with_its_cause(tmp_path, message, content):
    with pytest.raises(ConfigError, match=message):
        read(tmp_path, content)
