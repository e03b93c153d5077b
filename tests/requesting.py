"""What holds for every report of `requests`."""

from explaining import total
from harness import exact, report

STATES = ("running_ns", "runnable_ns", "blocked_ns", "unknown_ns")


@exact()
def requests(*args, **options):
    """`requests --json`, checked to add up to the nanosecond and to come longest first."""
    result = report("requests", *args, **options)
    lengths = [span["duration_ns"] for span in result["slowest"]]
    assert lengths == sorted(lengths, reverse=True)
    for span in result["slowest"]:
        assert sum(span[key] for key in STATES) == span["duration_ns"], span
        assert total(span["waited_behind"]) == span["runnable_ns"], span
        assert total(span["waited_for"] or []) <= span["blocked_ns"], span
        assert total(span["critical_path"] or []) <= span["duration_ns"], span
    for row in filter(lambda row: row["count"], result["spans"]):
        assert row["p50_ns"] <= row["p90_ns"] <= row["p99_ns"] <= row["max_ns"], row
        for mean in (row["typical"], row["tail"]):
            assert sum(mean[key] for key in STATES) == mean["duration_ns"] <= row["max_ns"], row
    return result


def kind(result, name):
    """The row of the spans of that name."""
    (row,) = [row for row in result["spans"] if row["name"] == name]
    return row


def counts(result):
    return {row["name"]: row["count"] for row in result["spans"] if row["count"]}
