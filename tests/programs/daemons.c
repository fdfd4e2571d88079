/* Programs that do what daemons and builds do: fork, give up rights, and start many children. */
#define QUICK_TO_LEARN
#include "many_sites.h"
#include "scenario.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#define NOBODY 65534

MALLOC_SITE(held)
MALLOC_SITE(in_child)
MALLOC_SITE(for_request)

/* The ledger needs several more extents of each kind for these. */
static void sprawl(void) {
    for (unsigned i = 0; i < 10 * SITE_COUNT; i++) {
        allocate_at(i, 100);
    }
}

static void give_up_rights(const char *which) {
    if (strstr(which, "chroot")) {
        CHECK(chroot("empty") == 0 && chdir("/") == 0);
    }
    if (strstr(which, "network")) {
        CHECK(unshare(CLONE_NEWNET) == 0);
    }
    if (strstr(which, "descriptors")) {
        CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
    }
    if (strstr(which, "setuid")) {
        CHECK(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    }
}

/* Takes the rights to give up. It and a later child then sprawl, and are killed. */
SCENARIO(give_up_and_sprawl) {
    held(CERTAIN);
    give_up_rights(arguments[0]);
    pid_t child = fork();
    sprawl();
    if (child > 0) {
        waitpid(child, NULL, 0);
        pause_for_test();
    }
    raise(SIGKILL);
}

/* Takes the rights to give up. */
SCENARIO(give_up_and_fork) {
    held(CERTAIN);
    give_up_rights(arguments[0]);
    pid_t child = fork();
    if (child == 0) {
        in_child(2 * CERTAIN);
    } else {
        expect_success(child);
    }
}

/* Takes how many children to start, and whether they all live at once. Each holds one block. */
SCENARIO(start_children) {
    int gate[2];
    int born[2];
    CHECK(pipe(gate) == 0 && pipe(born) == 0);
    for (long i = 0; i < number_argument(0); i++) {
        pid_t child = fork();
        if (child == 0) {
            in_child(CERTAIN);
            close(gate[1]);
            _exit(number_argument(1) && write(born[1], "", 1) == 1 && read(gate[0], gate, 1) != 0);
        } else if (!number_argument(1)) {
            expect_success(child);
        }
    }
    if (number_argument(1)) {
        for (long i = 0; i < number_argument(0); i++) {
            CHECK(read(born[0], &(char){0}, 1) == 1);
        }
    }
    pause_for_test();
    close(gate[1]);
    while (wait(NULL) > 0) {
    }
}

/* Takes how many children to start. Each is quick, and has a large ledger. */
SCENARIO(start_large_children) {
    /* The children then have nothing to learn. */
    sprawl();
    for (long i = 0; i < number_argument(0); i++) {
        pid_t child = fork();
        if (child == 0) {
            sprawl();
            _exit(0);
        }
        expect_success(child);
    }
}

/* For each line of input, a worker allocates a block, waits for another line, allocates 999 more
 * and ends. */
SCENARIO(work_in_two_parts) {
    while (pause_for_test()) {
        pid_t worker = fork();
        if (worker == 0) {
            in_child(100);
            pause_for_test();
            for (int i = 0; i < 999; i++) {
                free(in_child(100));
            }
            _exit(0);
        }
        expect_success(worker);
    }
}

/* The daemon stays, and for each line of input has a child allocate. */
SCENARIO(leave_a_daemon) {
    int born[2];
    CHECK(pipe(born) == 0);
    if (fork() > 0) {
        CHECK(read(born[0], born, 1) == 1);
        return;
    }
    held(CERTAIN);
    char pid[16];
    snprintf(pid, sizeof pid, "%d", getpid());
    say(pid);
    CHECK(write(born[1], "", 1) == 1);
    while (pause_for_test()) {
        pid_t child = fork();
        if (child == 0) {
            sprawl();
            exit(0);
        }
        expect_success(child);
        sprawl();
    }
}

SCENARIO(become_a_daemon) {
    for (int i = 0; i < 2; i++) {
        if (fork() != 0) {
            _exit(0);
        }
    }
    pause();
}

SCENARIO(touch_and_wait) {
    memset(held(CERTAIN), 1, CERTAIN);
    pause_for_test();
}

static atomic_int threads_ready;

static void *take_first_samples(void *unused) {
    for (threads_ready++; threads_ready < 8;) {
        sched_yield();
    }
    for (int i = 0; i < 4; i++) {
        held(CERTAIN);
    }
    return unused;
}

SCENARIO(race_for_first_sample) {
    run_threads(8, take_first_samples);
    raise(SIGKILL);
}

/* Takes a system call's number, the least value of its third argument that is refused, the
 * greatest, and a command. */
SCENARIO(refuse_and_run) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)number_argument(0), 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, (uint32_t)number_argument(1), 0, 2),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, (uint32_t)number_argument(2), 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                &(struct sock_fprog){sizeof code / sizeof *code, code}) == 0);
    CHECK(execv(arguments[3], arguments + 3) == 0);
}

/* A vfork child works in its parent's memory, so its block is the parent's. */
SCENARIO(fork_in_each_way) {
    void *inherited = held(CERTAIN);
    for (int is_bare = 0; is_bare < 2; is_bare++) {
        pid_t child = is_bare ? fork_without_handlers() : fork();
        if (child == 0) {
            free(inherited);
            in_child((size_t)(2 + is_bare) * CERTAIN);
            _exit(0);
        }
        expect_success(child);
    }
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork): as dash. */
    pid_t child = vfork();
    if (child == 0) {
        for_request(CERTAIN);
        _exit(0);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    expect_success(child);
    held(CERTAIN);
}

static _Noreturn void serve_requests(int listener) {
    give_up_rights("chroot setuid");
    sprawl();
    say("ready");
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        for (int i = 0; i < 100; i++) {
            for_request(1000);
            free(for_request(24));
        }
        CHECK(write(client, "ok", 2) == 2);
    }
    exit(0);
}

/* Takes the number of workers. They answer on the socket `socket` until the input ends. */
SCENARIO(serve_with_workers) {
    held(CERTAIN);
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    struct sockaddr_un address = {AF_UNIX, "socket"};
    CHECK(bind(listener, (void *)&address, sizeof address) == 0 && listen(listener, 16) == 0);
    for (long i = 0; i < number_argument(0); i++) {
        if (fork() == 0) {
            serve_requests(listener);
        }
    }
    CHECK(read(STDIN_FILENO, &address, 1) == 0);
    shutdown(listener, SHUT_RDWR);
    while (wait(NULL) > 0) {
    }
}
