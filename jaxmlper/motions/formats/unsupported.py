"""Formats without a reader. Read as plain text, their counts and blocks would give nonsense."""

import re

SIGNATURES = {
    "USGS SMC": r"\A\d +((un)?corrected accelerogram|velocity|displacement|response spectra)\s*$",
    "CSMIP V1/V2": r"\A(un)?corrected accelerogram.*\bchan|points of accel data equally spaced",
    "COSMOS": r"\(format v\d+\.\d+ with +\d+ text lines\)",
    "ESM/ITACA ASCII": r"^(header_format: *dyna|sampling_interval_s:|event_date_yyyymmdd:)",
    "K-NET/KiK-net": r"^(sampling freq\(hz\) +\d+hz|scale factor +\d+\(gal\)/)",
    "XML": r"\A<\?xml",
}


def refuse(lines: list[str]) -> None:
    opening = "\n".join(line[:200].strip() for line in lines[:100]).strip()
    for name, signature in SIGNATURES.items():
        if re.search(signature, opening, re.IGNORECASE | re.MULTILINE):
            raise ValueError(
                f"the {name} format is not supported. Convert it to PEER AT2, or to columns "
                "of time and acceleration"
            )
