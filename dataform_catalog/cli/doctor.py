"""The `doctor` command."""

from collections import Counter
from pathlib import Path

from dataform_catalog.cli.console import console, text
from dataform_catalog.config import config_path, load_config
from dataform_catalog.doctor import examine
from dataform_catalog.verdicts import Status, Verdict

_LABELS = {
    Status.PASS: ("pass   ", "green"),
    Status.FAIL: ("FAIL   ", "bold red"),
    Status.UNKNOWN: ("unknown", "yellow"),
}


def run_doctor(config_file: Path | None) -> int:
    config = load_config(config_file)
    output = console()
    counts: Counter[Status] = Counter()
    sections: set[str] = set()

    def show(section: str, verdict: Verdict) -> None:
        if section not in sections:
            sections.add(section)
            output.print(section, style="bold")
        counts[verdict.status] += 1
        detail = (
            f": {verdict.detail}" if verdict.detail else "",
            "" if verdict.status is Status.FAIL else "dim",
        )
        output.print(text("  ", _LABELS[verdict.status], f"  {verdict.subject}", detail))

    show("Configuration", Verdict(Status.PASS, str(config_path(config_file)), "Every key is valid."))
    for section, verdict in examine(config):
        show(section, verdict)
    output.print(
        f"\n{counts[Status.PASS]} checks passed, {counts[Status.FAIL]} failed, "
        f"and {counts[Status.UNKNOWN]} cannot be checked.",
        style="bold",
    )
    return 1 if counts[Status.FAIL] else 0
