"""Ending a run that is interrupted or runs out of disk."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from olssim.core.errors import InputError, Place

GO_ON = "Run the same command again to go on"
OUT_OF_SPACE = ("ENOSPC", "EDQUOT", "EFBIG")  # by name, since not every system has all three


@contextmanager
def resumable(out: Path) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        message = f"Stopped. What is finished is stored in {out}. {GO_ON}"
        print(f"\n{message}, or see it now with: olssim report {out}", file=sys.stderr, flush=True)
        # Python's own exit would wait for each worker's kernel to return.
        os._exit(130)
    except OSError as error:
        if error.errno is None or errno.errorcode.get(error.errno) not in OUT_OF_SPACE:
            raise
        message = (
            f"cannot be written: {os.strerror(error.errno)}. What is finished is stored. Free some space"
        )
        raise InputError(f"{message}. {GO_ON}", Place(str(out))) from None
