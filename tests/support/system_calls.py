"""System call numbers, from the machine's own headers."""

from support.process import run_plain


def numbers_of(names):
    source = "#include <sys/syscall.h>\n" + " ".join(f"SYS_{name}" for name in names)
    return [int(word) for word in run_plain("gcc", "-E", "-P", "-", stdin=source).stdout.split()]
