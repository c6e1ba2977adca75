"""Whatever the file and the edit, only the match changes."""

import subprocess

from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from harness.tools.matching import find_splices

# Anything that a file may hold, but the letters that mark the lines to edit.
noise = st.lists(st.sampled_from([b"a", b" ", b"\t", b"\xe9", b"\x0c", b"\r", b"\xe2\x80\xa8", b"\\1"])).map(b"".join)
endings = st.sampled_from([b"\n", b"\r\n"])
surroundings = st.lists(st.tuples(noise, endings).map(b"".join), max_size=5).map(b"".join)
depths = st.lists(st.integers(0, 3), min_size=1, max_size=4)


def applied(data, old, new):
    ((start, end, text),) = find_splices(data, old, new, 9)
    return data[:start] + text + data[end:]


def block(levels, word, unit, ending, base=0):
    return b"".join(unit * (base + depth) + b"%s%d;" % (word, n) + ending for n, depth in enumerate(levels))


@given(
    surroundings,
    surroundings,
    endings,
    depths,
    depths,
    st.sampled_from([b"", b"\xef\xbb\xbf"]),
    st.sampled_from([b"", b" \t"]),
)
def test_bytes_outside_the_match_are_kept_and_new_lines_end_like_the_old(above, below, ending, old, new, bom, trailing):
    data = bom + above + block(old, b"X", b"  ", trailing + ending) + below
    result = applied(data, block(old, b"X", b"  ", b"\n"), block(new, b"Y", b"  ", b"\n"))
    assert result == bom + above + block(new, b"Y", b"  ", ending) + below


@given(
    depths,
    depths,
    st.integers(0, 2),
    st.sampled_from([(b"\t", b"    "), (b"  ", b"\t"), (b"\t", b"  "), (b"  ", b"  ")]),
)
def test_one_shift_and_one_tab_width_carry_over_to_the_new_text(old, new, base, units):
    real, sent = units
    old = [0, 1, *old]
    data = b"top\n" + block(old, b"X", real, b"\n", base)
    result = applied(data, block(old, b"X", sent, b"\n"), block(new, b"Y", sent, b"\n"))
    assert result == b"top\n" + block(new, b"Y", real, b"\n", base)


@given(st.text("ab\n", max_size=12), st.text("ab\n", min_size=1, max_size=3))
def test_every_exact_match_counts_even_if_it_overlaps(text, old):
    starts = [n for n in range(len(text)) if text.startswith(old, n)]
    assume(starts)
    assert [splice.start for splice in find_splices(text.encode(), old.encode(), b"z", 99)] == starts


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("ab\n\n", max_size=60), st.text("ab\n", min_size=1, max_size=3), st.text("z\n", max_size=3))
def test_replacing_all_is_str_replace_and_its_diff_leads_back(tools, repo, text, old, new):
    assume(old != new)
    text = text[: len(text) // 2] + old + text[len(text) // 2 :]
    (repo / "f").write_text(text)
    tools.gate.forget_reads()
    result = tools.edit(path="f", old=old, new=new, all=True)
    assert (repo / "f").read_text() == text.replace(old, new)
    subprocess.run(["git", "apply", "-R", "--unidiff-zero"], input=result.diff.encode(), check=True)
    assert (repo / "f").read_text() == text
