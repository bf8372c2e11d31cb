"""The manual's and the shipped jobs' examples work as they stand, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import textwrap

import pytest
from manual_inputs import write_inputs
from places import HARROW, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n((?:.*\n)*?)```$|(?<=\n\n)((?:    .*\n)+)", re.M)
OURS = ("harrow ", "mpirun ", "build/")

# tests/api/check-installation runs that page's examples, against an installed tree.
EXAMPLE_PAGES = [page for page in PAGES if page.name != "api.md"]

# No job is sent to Slurm, and nothing is large.
SUBSTITUTES = {
    "harrow submit ": "harrow submit --print ",
    "mpirun -n 8 ": "mpirun -n 2 ",
    "--grid 8x8": "--grid 8x8 --tile-size 5",
    "--tile-size 1000": "--tile-size 10",
}

EARLIER_JOB = """
pipelines:
  tiles: {lidar: tiles, steps: [features, ground]}
  photos:
    images: photos
    steps: [{preprocess: {size: 64}}, {detect: {model: yolo11n.onnx}}]
    keep: [default, tensor]
"""
READS_AN_EARLIER_RUN = {"export.md", "report.md", "results.md", "shards.md"}

# For the pages that show steps without their pipeline.
SOURCES = {
    "colorize.md": "lidar: tiles",
    "neighbourhoods.md": "lidar: tiles",
    "images.md": "video: cameras",
    "models.md": "images: photos",
    "flow.md": "video: cameras",
    "tracking.md": "video: cameras",
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    write_inputs(folder)
    return folder


@pytest.fixture
def folder(inputs, tmp_path, monkeypatch):
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    (tmp_path / "build").symlink_to(HARROW.parent)
    (tmp_path / "job.yaml").write_text(
        "{output: out, pipelines: {p: {lidar: tiles, steps: [features]}}}"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{HARROW.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT", "1")
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")
    return tmp_path


def blocks(page):
    """Each block's language and text; an indented one is for the shell."""
    for language, fenced, indented in BLOCK.findall(page.read_text()):
        yield ("sh", textwrap.dedent(indented)) if indented else (language, fenced)


def commands(script):
    lines = script.replace("\\\n", " ").splitlines()
    return [line for line in lines if line.startswith(OURS)]


def run(command):
    for shown, small in SUBSTITUTES.items():
        command = command.replace(shown, small)
    done = subprocess.run(["bash", "-c", command], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"


def jobs_in(page, text):
    """Whole jobs for what a block shows; each item of a bare list is an example of its own."""
    if re.search("^pipelines:", text, re.M):
        return [text]
    if page.name not in SOURCES:
        return []
    parts = (
        [text] if text.startswith("steps:") else [f"steps:\n{step}" for step in text.splitlines()]
    )
    pipelines = [textwrap.indent(f"{SOURCES[page.name]}\n{part}", "    ") for part in parts]
    return [f"pipelines:\n  shown:\n{pipeline}" for pipeline in pipelines]


def has_examples(page):
    return any(kind in ("python", "yaml") or commands(text) for kind, text in blocks(page))


@pytest.mark.parametrize("page", [*filter(has_examples, EXAMPLE_PAGES)], ids=lambda page: page.name)
def test_a_pages_examples_work_in_their_order(page, folder):
    if page.name in READS_AN_EARLIER_RUN:
        (folder / "earlier.yaml").write_text(EARLIER_JOB)
        run("harrow run earlier.yaml --output out")
    variables = {}
    for number, (language, text) in enumerate(blocks(page)):
        if language == "sh":
            for command in commands(text):
                run(command)
        elif language == "python" and "h5py" in text:
            exec(text, variables)
        elif language == "yaml":
            for index, job in enumerate(jobs_in(page, text)):
                (folder / "job.yaml").write_text(job)
                run(f"harrow run job.yaml --output job-{number}-{index}")


@pytest.mark.parametrize("job", sorted(ROOT.glob("jobs/*.yaml")), ids=lambda job: job.stem)
def test_a_shipped_jobs_commands_work(job, folder):
    shown = commands("\n".join(re.findall(r"^#   (.*)", job.read_text(), re.M)))
    assert any(f"harrow run {job.stem} " in command for command in shown)
    for command in shown:
        run(command)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text())
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_names_every_page_and_job():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
    assert [job.stem for job in ROOT.glob("jobs/*") if f"`{job.stem}`" not in readme] == []
