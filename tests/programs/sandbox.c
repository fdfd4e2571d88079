/* Programs under a seccomp filter. The arguments are numbers of system calls. */
#define QUICK_TO_LEARN
#include "many_sites.h"
#include "scenario.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

MALLOC_SITE(held)

static void install_filter(uint32_t if_listed, uint32_t otherwise) {
    struct sock_filter code[200] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    unsigned short length = 1;
    for (int i = 0; arguments[i] && strcmp(arguments[i], "--") != 0; i++) {
        code[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K,
                                                      (uint32_t)number_argument(i), 0, 1);
        code[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, if_listed);
    }
    code[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, otherwise);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){length, code}) == 0);
}

static void *allocate_everywhere(void *unused) {
    for (unsigned i = 0; i < SITE_COUNT; i++) {
        free(allocate_at(i, 600 * KIB));
    }
    held(CERTAIN);
    return unused;
}

static void *allocate_in_sandbox(void *unused) {
    install_filter(SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    return allocate_everywhere(unused);
}

/* The filter is the thread's own, so the main thread can dump afterwards. */
SCENARIO(sample_with_only) {
    join_thread(start_thread(allocate_in_sandbox, NULL));
}

/* By now a note of the resident set is due. */
SCENARIO(sample_later_with_only) {
    usleep(70000);
    sample_with_only();
}

SCENARIO(dump_with_only) {
    install_filter(SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    allocate_everywhere(NULL);
    dump_to(NULL);
}

SCENARIO(refuse) {
    install_filter(SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
    allocate_everywhere(NULL);
    heapprof_dump(NULL);
    say("survived");
}

/* After the numbers come -- and a command. */
static void run_command(void) {
    while (*arguments && strcmp(*arguments++, "--") != 0) {
    }
    CHECK(arguments[0] && execv(arguments[0], arguments) == 0);
}

SCENARIO(kill_for_and_run) {
    install_filter(SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
    run_command();
}

SCENARIO(refuse_and_run) {
    install_filter(SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
    run_command();
}
