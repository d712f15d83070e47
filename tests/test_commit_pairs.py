import subprocess

import pytest

from p3fusion import P3Error
from p3fusion.training.commit_pairs import CommitPair, mine_commits


def commit(root, message, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    git = ["git", "-C", root, "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", message]):
        subprocess.run([*git, *arguments], check=True)


def numbered(**changed):
    return "".join(f"a{n} = {changed.get(f'a{n}', 0)}\n" for n in range(1, 60))


def test_commit_that_changed_one_place_asks_for_its_surviving_lines(tmp_path):
    commit(tmp_path, "Start the shop with two files", {"src/a.py": numbered(), "src/b.py": "b = 1"})
    files = {"src/a.py": numbered(a5=1, a7=1), "tests/test_a.py": "assert True"}
    commit(tmp_path, "Charge the card only once (#12)", files)
    commit(tmp_path, "Fix a typo in the second file", {"src/b.py": "b = 2"})
    commit(
        tmp_path,
        "Raise both limits far from each other",
        {"src/a.py": numbered(a1=1, a5=1, a7=1, a50=1)},
    )
    (tmp_path / "src/a.py").write_text("import os\n" + (tmp_path / "src/a.py").read_text())

    assert mine_commits(tmp_path / "src", ["a.py", "b.py"]) == [
        CommitPair("Charge the card only once", "a.py", 6, 8)
    ]


def test_folder_without_history_is_refused_by_its_cause(tmp_path):
    with pytest.raises(P3Error, match="cannot read the history"):
        mine_commits(tmp_path, ["a.py"])
