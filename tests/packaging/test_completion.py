"""Tab, pressed in real shells on a terminal."""

import os
import pty
import re
import select
from pathlib import Path

import pytest
from support.build import BUILD, ROOT
from support.process import started

COMPLETION = ROOT / "packaging" / "completion"
SHELLS = {
    "bash": ("bash --norc -i", f". {COMPLETION}/heapprof.bash"),
    "bash-completion": ("bash --norc -i", ". /usr/share/bash-completion/bash_completion; "
                        f". {COMPLETION}/heapprof.bash"),
    "zsh": ("zsh -fi", f"bindkey -e; fpath+={COMPLETION}; autoload compinit; compinit -uD"),
}
# Each case gives what is typed and what Tab adds.
CASES = [("lea", "ks"), ("help sym", "bolize"), ("leaks --supp", "ressions"), ("top --cu", "m"),
         ("top --max", ""), ("check --max-inu", "se"), ("top --by lib", "rary"),
         ("top --by=lib", "rary"), ("top --sample-index alloc_o", "bjects"),
         ("top --cum pro", "file.pb.gz"), ("diff profile.pb.gz pro", "file.pb.gz"),
         ("top --debug-dir fo", "lder"), ("top --debug-dir pro", ""), ("top --focus pro", ""),
         ("flame -o pro", "file.pb.gz"), ("dump fol", "der"), ("run --ev", "ery"),
         ("run --rate 1 -- sha512s", "um"), ("run --http=localhost:80 sha512s", "um"),
         ("run cat pro", "file.pb.gz"), ("cpu --event page", "-faults"), ("cpu 1 --wa", "ll"),
         ("run -- sha512s", "um"), ("cpu -- sha512s", "um"), ("top --by sta", "te")]


def read_until(terminal, pattern):
    seen = ""
    while not (match := re.search(pattern, seen)):
        assert select.select([terminal], [], [], 60)[0], seen
        seen += os.read(terminal, 4096).decode(errors="replace")
    return match


@pytest.mark.parametrize("shell", SHELLS)
def test_verbs_options_values_files_and_commands_are_completed(shell):
    command, setup = SHELLS[shell]
    Path("profile.pb.gz").touch()
    Path("folder").mkdir()
    terminal, inner = pty.openpty()
    variables = {"PATH": f"{BUILD}:/usr/bin:/bin", "TERM": "vt100", "HOME": os.getcwd()}
    with started(*command.split(), preload=(), env=variables,
                 popen={"stdin": inner, "stdout": inner, "stderr": inner}):
        os.write(terminal, f"{setup}; PS1=ready-$((1 + 1))\n".encode())
        read_until(terminal, "ready-2")
        results = []
        for typed, _ in CASES:
            # Ctrl-A goes to the start of the line, to print it instead of running it.
            os.write(terminal, f"heapprof {typed}\t\x01echo $((6 * 7)): \n".encode())
            line = read_until(terminal, r"(?s)42: heapprof ([^\r]*)\r.*ready-2")[1]
            results.append((typed, line.removeprefix(typed).rstrip("=/")))
    os.close(terminal)
    os.close(inner)
    assert results == CASES
