/* Preloaded into the command, this acts whenever a .dwo file is opened, which is in the middle of a
 * look-up. With TRUNCATE it empties built.so, and otherwise it sends SIGBUS. */
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/fcntl.h>

int open(const char *path, int flags, ...);

int open(const char *path, int flags, ...) {
    if (strstr(path, ".dwo")) {
#ifdef TRUNCATE
        truncate("built.so", 0);
#else
        kill(getpid(), SIGBUS);
#endif
    }
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, 0666);
}
