import gzip

import pytest

from fastml.patterns import read_baskets

CLEAN = "whole milk,café\nbread\ncafé,bread,jam\n"
EXPECTED = [["whole milk", "café"], ["bread"], ["café", "bread", "jam"]]


def read(folder, content, name="baskets.csv", **options):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return list(read_baskets(folder / name, **options))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", ",,\n\n,,,\n  \n"),
        CLEAN.replace("café,", "cafe\u0301,café\u00a0,"),
        '\ufeff"whole milk", "café" \n"bread",""\n"café","bread","jam"\n',
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == EXPECTED


def test_options(tmp_path):
    assert read(tmp_path, gzip.compress(CLEAN.encode()), "baskets.csv.gz") == EXPECTED
    assert read(tmp_path, CLEAN.encode("utf-16"), encoding="utf-16") == EXPECTED
    assert read(tmp_path, "Item 1;Item 2\n" + CLEAN, skip_lines=1) == EXPECTED
    assert read(tmp_path, "a b  c\n", sep=" ") == [["a", "b", "c"]]
    assert read(tmp_path, "1 02 3 \n4\n") == [["1", "02", "3"], ["4"]]
    assert read(tmp_path, '"a;b",12" pizza\n') == [["a;b", '12" pizza']]
    assert read(tmp_path, "") == []


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("whole milk\nbread\n", "a.txt", "separator is unclear"),
        ("milk 1,5%;bread\n", "a.txt", "could be the separator"),
        ('a,b\n"c,d\ne,f\n', "a.txt", "quote on line 2"),
        ('a,b\n"c,d\n', "a.txt", "quote on line 2"),
        (CLEAN.encode("cp1252"), "a.txt", "Pass its encoding"),
        ("a,b\n".encode("utf-16-le"), "a.txt", "UTF-16"),
        (gzip.compress(b"a,b\n", mtime=0), "a.txt", "if it is gzip"),
        (gzip.compress(b"a,b\n", mtime=0)[:-6], "a.gz", "ended before"),
    ],
)
def test_errors_name_the_cause(tmp_path, content, name, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content, name)
