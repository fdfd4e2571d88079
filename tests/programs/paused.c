/* Programs to be paused, for x86-64. The first argument is `cloning`, or `copying` for a sandbox
 * that kills whoever makes a process. */
#include "scenario.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#define PAGE (4 * KIB)
/* This is enough to be worth a clone. */
#define BALLAST (80 * MIB)

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): blocks are held in odd places. */

static void *map(size_t size, int flags, int file) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        flags | MAP_NORESERVE | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static void forbid_processes(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, CLONE_THREAD, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
          prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static void prepare(size_t ballast) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    memset(map(ballast, MAP_PRIVATE, -1), 1, ballast);
    if (strcmp(arguments[0], "copying") == 0) {
        forbid_processes();
    }
}

static void wait_for_end(void) {
    while (pause_for_test()) {
    }
}

enum role { SPINNING, READING, POLLING, SLEEPING, MOVING, ROLES };
static const char *const ROLE_NAMES[] = {"spinning", "reading", "polling", "sleeping", "moving"};
static atomic_long rounds[ROLES], signals, child_signals, failed_polls;
static int wake_reader[2], wake_poller[2];
static _Thread_local long signals_here;

/* Fills the registers, the carry flag and the red zone, and checks them after a loop or a read. */
static void hold_registers(long reads) {
    char byte;
    long call = SYS_read, file = wake_reader[0], count = 1, turns = 20000, zone[2], vector,
         carry = 0;
    char *buffer = &byte;
    long rcx = 0x1c;
    register long r8 __asm__("r8") = 0x18, r9 __asm__("r9") = 0x19, r10 __asm__("r10") = 0x1a;
    register long r11 __asm__("r11") = 0x1b;
    __asm__ volatile("mov %%r8, -8(%%rsp); mov %%r9, -128(%%rsp); movq %%r10, %%xmm15\n"
                     "test %[reads], %[reads]; stc; jz 1f\n"
                     "syscall; jmp 2f\n"
                     "1: dec %[turns]; jnz 1b\n"
                     "2: adc $0, %[carry]; movq %%xmm15, %[turns]\n"
                     : "+a"(call), "+D"(file), "+S"(buffer), "+d"(count), "+c"(rcx), "+r"(r8),
                       "+r"(r9), "+r"(r10), "+r"(r11), [turns] "+r"(turns), [carry] "+r"(carry)
                     : [reads] "r"(reads)
                     : "xmm15", "memory", "cc");
    vector = turns;
    long high[] = {r8, r9, r10, r11};
    __asm__ volatile("mov -8(%%rsp), %0; mov -128(%%rsp), %1" : "=&r"(zone[0]), "=&r"(zone[1]));
    CHECK(file == wake_reader[0] && buffer == &byte && count == 1 && carry == 1 && vector == 0x1a);
    CHECK(high[0] == 0x18 && high[1] == 0x19 && high[2] == 0x1a && zone[0] == 0x18 &&
          zone[1] == 0x19);
    CHECK(reads ? call == 1 : call == SYS_read && rcx == 0x1c && high[3] == 0x1b);
}

/* It waits with another mask than its usual one, which the kernel has to put back. */
static void poll_once(void) {
    static int poller;
    struct epoll_event event = {EPOLLIN};
    if (!poller) {
        poller = epoll_create1(0);
        CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, wake_poller[0], &event) == 0);
    }
    sigset_t none;
    sigemptyset(&none);
    for (long before = signals_here; epoll_pwait(poller, &event, 1, -1, &none) != 1;
         before = signals_here) {
        CHECK(errno == EINTR);
        failed_polls += signals_here == before;
    }
    CHECK(read(wake_poller[0], &event, 1) == 1);
}

static void sleep_once(void) {
    long before = signals_here;
    CHECK(usleep(2000) == 0 || (errno == EINTR && signals_here != before));
}

/* The only pointer to a block moves between memory that a clone has and memory that it has not. */
static void move_once(void) {
    static void *volatile *places[2];
    static int at;
    if (!places[0]) {
        places[0] = map(PAGE, MAP_PRIVATE, -1);
        places[1] = map(PAGE, MAP_SHARED, -1);
        *places[0] = malloc(100);
    }
    *places[!at] = *places[at];
    *places[at] = NULL;
    at = !at;
    __asm__ volatile("" ::: "rax", "rcx", "rdx", "rsi", "rdi");
    usleep(500);
}

static void *play(void *argument) {
    long role = (long)argument;
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    for (;; rounds[role]++) {
        if (role == SPINNING || role == READING) {
            hold_registers(role == READING);
        } else {
            (role == POLLING ? poll_once : role == SLEEPING ? sleep_once : move_once)();
        }
        pthread_sigmask(SIG_SETMASK, NULL, &mask);
        CHECK(sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGTERM));
    }
    return NULL;
}

/* Answers each line with its counts, once every thread has shown that it is still working. */
static void *answer(void *spins) {
    for (char line[64]; read(STDIN_FILENO, line, 1) == 1; say(line)) {
        long before[ROLES];
        for (int role = 0; role < ROLES; role++) {
            before[role] = rounds[role];
        }
        CHECK(write(wake_reader[1], "", 1) == 1 && write(wake_poller[1], "", 1) == 1);
        for (int role = spins ? SPINNING : READING; role < ROLES; role++) {
            while (rounds[role] == before[role]) {
                usleep(200);
            }
        }
        snprintf(line, sizeof line, "%ld %ld %ld", signals, child_signals, failed_polls);
    }
    exit(0);
}

static void count_signal(int number) {
    signals_here++;
    ++*(number == SIGCHLD ? &child_signals : &signals);
}

static void run_true(int number) {
    (void)number;
    execl("/bin/true", "true", NULL);
}

/* The second argument is the role of the first thread, which is the one that a scan borrows. */
SCENARIO(busy) {
    prepare(BALLAST);
    CHECK(pipe(wake_reader) == 0 && pipe(wake_poller) == 0);
    signal(SIGRTMIN, count_signal);
    signal(SIGCHLD, count_signal);
    signal(SIGHUP, run_true);
    long own = 0;
    while (strcmp(ROLE_NAMES[own], arguments[1]) != 0) {
        own++;
    }
    for (long role = READING; role < ROLES; role++) {
        if (role != own) {
            start_thread(play, (void *)role);
        }
    }
    start_thread(answer, (void *)(long)(own == SPINNING));
    play((void *)own);
}

static void *do_nothing(void *unused) {
    return unused;
}

static void *start_threads(void *unused) {
    for (;;) {
        pthread_t thread;
        /* This fails while another thread is in an exec. */
        if (pthread_create(&thread, NULL, do_nothing, NULL) == 0) {
            join_thread(thread);
        }
        usleep(100);
    }
    return unused;
}

static void *start_processes(void *unused) {
    for (;;) {
        pid_t child = fork();
        if (child == 0) {
            _exit(0);
        }
        expect_success(child);
        usleep(1000);
    }
    return unused;
}

static void *start_again(void *unused) {
    char byte;
    usleep(3000);
    fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
    if (read(STDIN_FILENO, &byte, 1) == 0) {
        _exit(0);
    }
    execl("/proc/self/exe", "paused", "restless", arguments[0], "execs", NULL);
    CHECK(!"exec");
    return unused;
}

static void *sleep_for_ever(void *unused) {
    for (;;) {
        pause();
    }
    return unused;
}

/* Threads and processes come and go. With `execs`, a thread that is not the first keeps calling
 * exec. */
SCENARIO(restless) {
    int execs = strcmp(arguments[1], "execs") == 0;
    prepare(execs ? PAGE : BALLAST);
    start_thread(start_threads, NULL);
    if (execs) {
        for (int i = 0; i < 20; i++) {
            start_thread(sleep_for_ever, NULL);
        }
        join_thread(start_thread(start_again, NULL));
    }
    start_thread(start_processes, NULL);
    wait_for_end();
}

static void *outlive(void *first) {
    join_thread((pthread_t)first);
    wait_for_end();
    exit(0);
}

SCENARIO(leaderless) {
    prepare(BALLAST);
    start_thread(outlive, (void *)pthread_self());
    pthread_exit(NULL);
}

static int wait_in_child(void *unused) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    wait_for_end();
    return unused != NULL;
}

/* The child does the waiting, in its parent's memory. */
SCENARIO(vforks) {
    prepare(PAGE);
    static void *volatile held;
    held = malloc(CERTAIN);
    char *stack = map(MIB, MAP_PRIVATE, -1);
    expect_success(clone(wait_in_child, stack + MIB, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL));
    free(held);
}

/* The second argument is its size in MiB. */
SCENARIO(idle) {
    prepare((size_t)number_argument(1) * MIB);
    wait_for_end();
}

SITE void put_block(void *place) {
    void *block = strdup(arguments[3]);
    *(void **)place = strcmp(arguments[1], "holds") == 0 ? block : NULL;
}

SITE void clear_stack(void) {
    char room[64 * KIB];
    explicit_bzero(room, sizeof room);
}

static void put_block_under(int protection, int advice) {
    void *page = map(PAGE, MAP_PRIVATE, -1);
    put_block(page);
    CHECK(mprotect(page, PAGE, protection) == 0 && madvise(page, PAGE, advice) == 0);
}

/* Makes ten blocks, and with `holds` keeps each in another kind of place. The child of a fork does
 * most of that, and says its pid. The other arguments are a reservation's GiB and the blocks' text.
 */
SCENARIO(odd_places) {
    put_block(map(PAGE, MAP_SHARED, -1));
    pid_t child = fork();
    if (child != 0) {
        expect_success(child);
        return;
    }
    prepare(BALLAST);
    put_block_under(PROT_NONE, MADV_NORMAL);
    put_block_under(PROT_READ, MADV_NORMAL);
    put_block_under(PROT_READ | PROT_WRITE, MADV_WIPEONFORK);
    put_block_under(PROT_READ | PROT_WRITE, MADV_DONTFORK);
    put_block((char *)map(1024 * MIB, MAP_SHARED, -1) + 1000 * MIB);
    size_t reservation = (size_t)number_argument(2) << 30;
    put_block((char *)map(reservation, MAP_PRIVATE, -1) + reservation - PAGE);
    int file = open(".", O_TMPFILE | O_RDWR, 0600);
    CHECK(ftruncate(file, PAGE) == 0);
    put_block(map(PAGE, MAP_PRIVATE, file));
    /* The last of more runs of pages than one question to the kernel returns. */
    char *striped = map(6000 * PAGE, MAP_PRIVATE, -1);
    for (size_t page = 0; page < 6000; page += 2) {
        striped[page * PAGE] = 1;
    }
    put_block(striped + 5998 * PAGE);
    static void *moved;
    put_block(&moved);
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    clear_stack();
    /* The last goes into the upper half of a vector register. */
    char byte;
    long call = SYS_read;
    __asm__ volatile("vzeroall; vmovq %1, %%xmm1; vinsertf128 $1, %%xmm1, %%ymm9, %%ymm9\n"
                     "vpxor %%xmm1, %%xmm1, %%xmm1; movq $0, %1; syscall"
                     : "+a"(call), "+m"(moved)
                     : "D"(STDIN_FILENO), "S"(&byte), "d"(1)
                     : "rcx", "r11", "memory");
    _exit(call != 0);
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */
