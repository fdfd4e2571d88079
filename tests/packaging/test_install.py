"""Each way to install, ending in the main job with no build tree left."""

import re
import shutil
from pathlib import Path

import pytest
from support.build import BUILD, program
from support.checkout import clone, make, on_scratch_system
from support.command import heapprof
from support.expected import check_known
from support.pprof import top
from support.process import run, run_plain
from support.profile import Profile


def version():
    return heapprof("--version").stdout.split()[1]


def main_job():
    """Returns a script that uses the product by its bare names, as the README does."""
    return f"""
        HEAPPROF_RATE=1 HEAPPROF_OUT=preloaded.pb.gz LD_PRELOAD=libheapprof.so \
            {program("counts.c")} known
        heapprof run --rate 1 --out ran.pb.gz -- {program("counts.c")} known
        man -w heapprof libheapprof heapprof_dump
        pkg-config --exists heapprof
        zsh -fc 'print -l $^fpath/_heapprof(N)' | grep .
        """


def check_main_job():
    check_known(Profile("preloaded.pb.gz"))
    assert top("-sample_index=inuse_objects", "ran.pb.gz")["kept"] == 1000


def files_under(folder):
    return {str(path.relative_to(folder)) for path in Path(folder).rglob("*") if not path.is_dir()}


def check_moved_prefix():
    assert {"share/man/man1/heapprof.1", "share/bash-completion/completions/heapprof",
            "share/zsh/site-functions/_heapprof"} < files_under("moved")
    run_plain("moved/bin/heapprof", "run", "--rate=1", program("counts.c"), "known")
    check_known(Profile("heap.pb.gz"))

    def pkg_config(*words):
        variables = {"PKG_CONFIG_PATH": f"{Path.cwd()}/moved/lib64/pkgconfig"}
        return run_plain("pkg-config", *words, "heapprof", env=variables).stdout.split()
    Path("app.c").write_text("#include <heapprof.h>\nint main(void) { return heapprof_active(); }")
    run_plain("gcc", "app.c", *pkg_config("--cflags", "--libs"))
    run("./a.out", preload=pkg_config("--variable=preload"), status=1)
    assert pkg_config("--modversion") == [version()]


def check_debian_package(package):
    run_plain("dpkg-deb", "--extract", package, "tree")
    depends = run_plain("dpkg-deb", "--field", package, "Depends").stdout
    needed = set()
    for binary in [Path("tree/usr/bin/heapprof"), *Path("tree/usr/lib").glob("*-linux-*/*.so")]:
        needed |= set(re.findall(r"NEEDED +(.*)", run_plain("objdump", "-p", binary).stdout))
    listed = run_plain("dpkg-query", "--listfiles",
                       *(entry.split()[0] for entry in depends.split(","))).stdout.split()
    assert "libdw.so.1" in needed and needed <= {Path(path).name for path in listed}
    assert "-dev" not in depends

    result = on_scratch_system(f"""
        dpkg --install --path-include '*' {package}
        {main_job()}
        dpkg --verify heapprof
        dpkg --purge heapprof
        echo left: $(find layers/usr -name '*heapprof*') $(ldconfig -p | grep heapprof)
        """)
    assert result.stdout.endswith("left:\n")
    check_main_job()


def unpack_archive():
    source = clone()
    make(source, "dist")
    run_plain("tar", "-xf", source / f"build/heapprof-{version()}.tar.gz")
    shutil.rmtree(source)
    return Path(f"heapprof-{version()}")


@pytest.mark.long
def test_an_archive_gives_a_prefix_that_can_be_moved_and_a_debian_package():
    """Both come from one build, to save time. The hardened variant tests an optimised one."""
    source = unpack_archive()
    staged = [f"DESTDIR={Path.cwd()}/a stage", "PREFIX=/opt/heap", "LIBDIR=/opt/heap/lib64",
              "CFLAGS=-O0", "BUILD=build/deb/build"]

    make(source, "install-lib", *staged)
    assert not Path(source, "build/deb/build/analyzer").exists()
    assert "opt/heap/lib64/libheapprof.so" in files_under("a stage")
    make(source, "deb", "DEB_CFLAGS_APPEND=-O0 -g0")
    assert Path(source, "build/deb/build/analyzer").exists()
    (package,) = source.glob(f"build/heapprof_{version()}_*.deb")
    package = shutil.move(package, ".")
    make(source, "install", *staged)
    shutil.copytree("a stage/opt/heap", "moved", symlinks=True)
    Path("a stage/opt/heap/bin/another").touch()
    make(source, "uninstall", *staged)
    assert files_under("a stage") == {"opt/heap/bin/another"}
    assert "absolute" in make(source, "install", "PREFIX=here", status=2).stderr
    shutil.rmtree(source)

    check_moved_prefix()
    check_debian_package(package)


def test_a_clone_installs_for_the_whole_system_and_uninstalls():
    # The other test builds from nothing. This one is about where the files go, so it takes
    # those that are built already, and `-o all` keeps make from building them again.
    source = clone()
    shutil.copytree(BUILD / "man", source / "build" / "man")
    for path in [BUILD / "heapprof", *BUILD.glob("*.so")]:
        shutil.copy(path, source / "build")
    result = on_scratch_system(f"""
        unset BUILD
        PATH=/usr/local/bin:$PATH
        make -s -o all -C {source} install
        rm -r {source}/build
        {main_job()}
        make -s -C {source} uninstall
        echo left: $(find layers/usr ! -type d) $(ldconfig -p | grep heapprof)
        """)
    assert "Use LD_PRELOAD=libheapprof.so" in result.stdout
    assert result.stdout.endswith("left:\n")
    check_main_job()
