"""The `doctor` command."""

from collections import Counter
from pathlib import Path

from dataform_catalog.cli.console import console, text
from dataform_catalog.config import config_path, load_config
from dataform_catalog.doctor import examine
from dataform_catalog.verdicts import Finding, Status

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

    def show(section: str, finding: Finding) -> None:
        if section not in sections:
            sections.add(section)
            output.print(section, style="bold")
        counts[finding.status] += 1
        detail = (
            f": {finding.detail}" if finding.detail else "",
            "" if finding.status is Status.FAIL else "dim",
        )
        output.print(text("  ", _LABELS[finding.status], f"  {finding.subject}", detail))

    show("Configuration", Finding(Status.PASS, str(config_path(config_file)), "Every key is valid."))
    for section, finding in examine(config):
        show(section, finding)
    output.print(
        f"\n{counts[Status.PASS]} checks passed, {counts[Status.FAIL]} failed, "
        f"and {counts[Status.UNKNOWN]} cannot be checked.",
        style="bold",
    )
    return 1 if counts[Status.FAIL] else 0
