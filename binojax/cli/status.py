"""Exit statuses, and the one way that errors are printed."""

import sys

BAD_INPUT = 2
NOT_CONVERGED = 3


def complain(error: Exception | str) -> None:
    print(f"binojax: error: {error}", file=sys.stderr)
