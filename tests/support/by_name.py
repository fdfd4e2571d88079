"""Values by the name of a function, where a misspelt name cannot pass for a zero."""

import difflib


def unknown_name(name, known):
    similar = difflib.get_close_matches(name, known, cutoff=0) or "no name at all"
    return KeyError(f"no row has {name!r}; the closest that rows have: {similar}")


class ByName(dict):
    """An unknown name is an error. To say that a function has no rows, use Profile.lacks."""

    def __missing__(self, name):
        raise unknown_name(name, self)

    def __pos__(self):
        """`+values` leaves out the names whose value is zero."""
        return ByName({name: value for name, value in self.items() if value})
