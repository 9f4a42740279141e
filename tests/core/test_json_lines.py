import pytest

from unrut.core.json_lines import read_entries

CLEAN = '{"prompt": "Caf\\u00e9 \\ud83d\\ude00"}\n{"prompt": "a\\tb?"}\n'
SAVED = {
    "clean": CLEAN.encode(),
    "utf-16 with empty lines": CLEAN.replace("\n", "\r\n \r\n").encode("utf-16"),
    "files joined with their marks": b"".join(line.encode("utf-8-sig") for line in CLEAN.splitlines(keepends=True)),
    "a real tab in a text": CLEAN.replace("\\t", "\t").encode(),
    "half an emoji": CLEAN.replace("?", "\\uD83D").encode(),
    "an array": f" [{','.join(CLEAN.splitlines())}]".encode(),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_entries_read_the_same_however_they_were_saved(tmp_path, content):
    (tmp_path / "in.jsonl").write_bytes(content)
    entries = read_entries(tmp_path / "in.jsonl", limit=1_000, advice="")

    assert [entry.value for entry in entries] == [{"prompt": "Café \N{GRINNING FACE}"}, {"prompt": "a\tb?"}]
