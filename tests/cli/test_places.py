"""Standard streams that fail, and paths that cannot be read or written."""

import errno
import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

import stepwise_stats as ss
from stepwise_stats.output import drafting

RUN = ("run", "fish.csv", "weight ~ .")
FILES = ("--save", "run.json", "-o", "a.html", "--resamples", "5", "--trace")
pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs pipes and links")


def assert_written():
    assert ss.load("run.json").selected == ["food", "temperature", "water_cleanliness"]
    assert Path("a.html").read_text(encoding="utf-8").rstrip().endswith("</html>")


def no_space(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_files_are_written_after_the_reader_of_both_streams_has_left(cli):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "stepwise_stats.cli", *RUN, *FILES]
    assert subprocess.run(command, stdout=writer, stderr=writer, check=False).returncode == 141
    os.close(writer)
    assert_written()


def test_files_are_written_when_standard_output_is_full(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdout", type("Full", (io.StringIO,), {"flush": no_space, "close": id})())
    assert "cannot print the results: No space left" in cli(*RUN, *FILES, status=1).err
    assert_written()


def test_files_are_written_when_standard_output_is_closed(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    cli(*RUN, *FILES)
    assert_written()


def test_a_record_never_replaces_another_kind_of_file(cli):
    Path("notes.txt").write_text("mine")
    Path("project").mkdir()
    Path("project/a.toml").write_text('data = "../fish.csv"\nformula = "weight ~ ."\nsave = "../notes.txt"')
    Path("link.json").symlink_to("notes.txt")
    assert "notes.json" in cli("run", "--config", "project/a.toml", status=1).err
    assert "notes.json" in cli(*RUN, "--save", "notes.txt", status=1).err
    assert "another kind of file" in cli(*RUN, "--save", "link.json", status=1).err
    assert Path("notes.txt").read_text() == "mine"


@pytest.mark.parametrize(("flag", "name", "method"), [("--save", "a.json", "save"), ("-o", "a.html", "report")])
def test_a_pipe_is_no_output(cli, flag, name, method):
    os.mkfifo(name)
    assert "a pipe" in cli(*RUN, flag, name, status=1).err
    with pytest.raises(ss.StepwiseError, match="a pipe"):
        getattr(ss.stepwise("weight ~ .", ss.datasets.fish()), method)(name)
    assert Path(name).is_fifo()


@pytest.mark.parametrize("stem", ["x" * 300, "loop", "fish.csv/a", "~no-such-user/a"], ids=lambda stem: stem[:14])
@pytest.mark.parametrize(
    "words",
    [
        (*RUN, "--save", "{}.json"),
        (*RUN, "-o", "{}.html"),
        (*RUN, "-o", "a.html", "--template", "{}.j2"),
        (*RUN, "--holdout", "{}.csv"),
        (*RUN, "--holdout", "later={}.csv"),
        ("run", "{}.csv", "weight ~ ."),
        ("run", "--config", "{}.toml"),
        ("replay", "{}.json", "fish.csv"),
    ],
    ids=" ".join,
)
def test_an_impossible_path_is_a_short_error(cli, stem, words):
    for suffix in ("json", "html", "j2", "csv", "toml"):
        Path(f"loop.{suffix}").symlink_to(f"loop.{suffix}")
    done = cli(*(word.format(stem) for word in words), status=1)
    assert done.err.startswith("Error: ")
    assert len(done.err.splitlines()) == 1
    assert not done.out


@pytest.mark.skipif(os.name == "posix" and os.geteuid() == 0, reason="root enters any folder")
def test_a_folder_that_cannot_be_entered_is_a_short_error(cli):
    Path("shut").mkdir(mode=0)
    assert "Cannot write shut/a.json: Permission denied" in cli(*RUN, "--save", "shut/a.json", status=1).err
    assert "Cannot read shut/a.csv: Permission denied" in cli("run", "shut/a.csv", "y ~ .", status=1).err
    Path("shut").rmdir()


def test_a_full_disk_is_a_short_error_and_the_old_file_stays(cli, monkeypatch):
    Path("run.json").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", no_space)
    assert "Cannot write run.json: No space left" in cli(*RUN, "--save", "run.json", status=1).err
    assert sorted(path.name for path in Path().iterdir()) == ["fish.csv", "run.json"]
    assert Path("run.json").read_text() == "old"


def test_a_file_written_in_pieces_appears_whole_or_not_at_all(tmp_path):
    target = tmp_path / "scored.csv"
    target.write_text("old")
    target.chmod(0o600)
    with pytest.raises(ZeroDivisionError), drafting(target) as draft:
        draft.write_text("half")
        draft.write_text(str(1 / 0))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    with drafting(target) as draft:
        draft.write_text("new")
        assert (target.read_text(), draft.stat().st_mode & 0o777) == ("old", 0o600)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"]
