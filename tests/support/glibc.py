"""Test programs that run on the glibc of another Debian release."""

import fcntl
import os
import subprocess

from support.build import SHARED_BUILD, program

MIRROR = os.environ.get("MIRROR", "http://deb.debian.org/debian")
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
OLDEST_SUITE = "bullseye"
SUITES = [OLDEST_SUITE, "trixie", "sid", "experimental"]


def unpack(suite, folder):
    (folder / "lists" / "partial").mkdir(parents=True, exist_ok=True)
    (folder / "sources.list").write_text(f"deb [signed-by={KEYRING}] {MIRROR} {suite} main\n")
    settings = [f"Dir::Etc::sourcelist={folder}/sources.list", "Dir::Etc::sourceparts=-",
                f"Dir::State::lists={folder}/lists", f"Dir::Cache={folder}",
                "Acquire::Languages=none"]
    apt = ["apt-get", "-qq", *(f"-o{setting}" for setting in settings)]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "download", f"libc6/{suite}", f"libc6-dev/{suite}"], cwd=folder,
                   check=True)
    root = folder / "partial"
    for package in folder.glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
    for link in list(root.rglob("*")):
        if link.is_symlink() and (target := os.readlink(link)).startswith("/"):
            link.unlink()
            link.symlink_to(os.path.relpath(f"{root}{target}", link.parent))
    root.rename(folder / "root")


def glibc_root(suite):
    folder = SHARED_BUILD.resolve() / "glibc" / suite
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "root").exists():
            unpack(suite, folder)
    return folder / "root"


def program_on(suite, source):
    """None stands for this machine's glibc."""
    if suite is None:
        return program(source)
    root = glibc_root(suite)
    libraries = next(root.rglob("libc.so.6")).parent
    flags = [f"-Wl,--dynamic-linker={next(libraries.glob('ld-linux*'))}",
             f"-Wl,--disable-new-dtags,-rpath={libraries}"]
    # A newer glibc runs what is built for ours. For an older one we build with its own files.
    if suite == OLDEST_SUITE:
        files = next(root.rglob("crt1.o")).parent
        flags += [f"--sysroot={root}", f"-B{files}", f"-L{files}", "-idirafter", "/usr/include",
                  "-idirafter", f"/usr/include/{files.name}"]
    return program(source, *flags)
