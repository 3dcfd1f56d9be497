"""An option that takes one value is refused a second time, where the parser would keep only the last."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand, TyperOption

from olssim.core.errors import InputError


class NoRepeats(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for option, times in Counter(given).items():
            if times > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
                raise InputError(f"found {option.opts[0]} {times} times; expected it once")
        return super().parse_args(ctx, args)
