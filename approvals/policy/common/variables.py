"""The environment variables that code may set: they tune a library, and load or reveal nothing."""

import re

from approvals.policy.patterns import DATA

_WORD = rf"[\w.,+{DATA}-]*"
_VALUES = {
    r"LC_\w+|LANG|\w+_NUM_THREADS|LOKY_MAX_CPU_COUNT|CUDA_VISIBLE_DEVICES": _WORD,
    "PYTHON(UNBUFFERED|HASHSEED|UTF8|DONTWRITEBYTECODE)": _WORD,
    "TF_CPP_MIN_LOG_LEVEL|TF_ENABLE_ONEDNN_OPTS|TOKENIZERS_PARALLELISM": _WORD,
    "TZ": r"[\w+-]*(/[\w+-]+)*(?<!/)",
    # Other values of these name a module to import, or a codec that changes what code means.
    "MPLBACKEND": "(?i)agg|pdf|svg|ps|cairo",
    "PYTHONWARNINGS": "ignore|default|error",
    "PYTHONIOENCODING": "(?i)utf-?8",
}


def is_harmless(name: str, value: str) -> bool:
    return not value.startswith("/") and any(
        re.fullmatch(names, name) and re.fullmatch(values, value)
        for names, values in _VALUES.items()
    )
