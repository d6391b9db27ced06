"""The code that the playground offers to copy does what the page did."""

import json
import subprocess
import sys

import pytest

from tests.support.playground import enter, opened, predict


def replies(page, folder):
    curl, python = page.text_content("#curl"), page.text_content("#python")
    assert "\t" not in curl
    for command in (["sh", "-c", curl], ["bash", "-c", curl], [sys.executable, "-c", python]):
        yield subprocess.run(command, capture_output=True, check=True, cwd=folder, text=True).stdout


def reply_to_all(page, folder):
    by_sh, by_bash, by_python = replies(page, folder)
    assert by_sh == by_bash
    assert by_python.strip() == str(json.loads(by_sh))
    return json.loads(by_sh)


@pytest.mark.parametrize("name", ["it's", "-5%d \\t! $é"])
def test_pasted_cells_that_end_in_an_empty_one(page, tmp_path, name):
    enter(opened(page), data=f"{name}\tEND\n0\t1,5\n1\t3,5\n2\t5,5\n3\t")
    predict(page, **{name: "10"})
    reply = reply_to_all(page, tmp_path)
    assert reply["equation"] == page.text_content("#equation")
    assert (reply["predictions"]["value"], reply["statistics"]["n_dropped"]) == ([21.5], 1)


def test_a_long_paste_can_be_saved_as_the_file_that_the_code_reads(page, tmp_path):
    enter(opened(page), data="x\ty\n" + "\n".join(f"{x}.{'0' * 90}\t{3 * x}" for x in range(250)))
    with page.expect_download() as download:
        page.get_by_role("button", name="Save data.csv").click()
    download.value.save_as(tmp_path / download.value.suggested_filename)
    reply = reply_to_all(page, tmp_path)
    assert (reply["coefficients"][1]["estimate"], reply["statistics"]["n"]) == (3, 250)
