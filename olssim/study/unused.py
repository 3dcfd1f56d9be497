"""Settings that change nothing, and so make scenarios look different that are the same."""

from olssim.core.errors import suggestion
from olssim.dgp.language.syntax import NAME
from olssim.study.document import Entry
from olssim.study.grid import read_cases


def unused_names(top: Entry) -> tuple[str, ...]:
    """A note for each parameter, set of alternatives or case's variable that no expression mentions."""
    settings = top.map("a study")
    expressions = (entry for key, entry in settings.items() if key not in ("title", "description"))
    used = {"n", *(name for entry in expressions for text in entry.texts() for name in NAME.findall(text))}
    # x2 may be a column of the block x.
    used |= {
        name[:end]
        for name in used
        for end in range(max(len(name) - 9, 0), len(name))
        if name[end:].isdecimal()
    }
    shared = settings["variables"].map("variables") if "variables" in settings else {}
    notes = []
    for case in read_cases(top):
        varied = {
            k: v for k, v in case.variables.items() if isinstance(v.value, dict) or v is not shared.get(k)
        }
        for name, entry in (case.parameters | varied).items():
            if name not in used:
                hint = suggestion(
                    name, [other for other in (*case.parameters, *case.variables) if other in used]
                )
                notes.append(f"{entry.place}: nothing uses '{name}', so it changes no result.{hint}")
    return tuple(dict.fromkeys(notes))
