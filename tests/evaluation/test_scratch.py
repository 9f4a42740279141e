from tests.evaluation.harness import write
from unrut.evaluation.scratch import Scratch


def test_a_link_in_a_scratch_folders_place_is_not_followed(tmp_path):
    write(tmp_path, {"files/a.txt": "", "outside/kept.txt": ""})
    (tmp_path / "job").symlink_to("outside")
    Scratch(tmp_path / "job", tmp_path / "files").reset()
    assert [path.name for path in (tmp_path / "outside").iterdir()] == ["kept.txt"]
    assert (tmp_path / "job/work/a.txt").exists()
