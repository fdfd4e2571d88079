/* Programs that spend their time in known ways. Each says how, as lines of a name and nanoseconds,
 * by its own clocks. */
#include "scenario.h"

#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

#define MILLISECOND 1000000L

static long read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 * MILLISECOND + now.tv_nsec;
}

static long own_time(void) {
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static void report(const char *name, long nanoseconds) {
    dprintf(STDOUT_FILENO, "%s %ld\n", name, nanoseconds);
}

static void report_usage(void) {
    long total = 0;
    for (int who = RUSAGE_CHILDREN; who <= RUSAGE_SELF; who++) {
        struct rusage usage;
        getrusage(who, &usage);
        total += (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 * MILLISECOND +
                 (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
    }
    report("usage", total);
}

/* Asking for a thread's own time has the kernel switch threads there, so it is seldom asked for. */
#define SPENDER(name, work)                                                                        \
    SITE long name(long nanoseconds) {                                                             \
        long start = own_time();                                                                   \
        long spent = 0;                                                                            \
        for (; spent < nanoseconds; spent = own_time() - start) {                                  \
            long end = read_clock(CLOCK_MONOTONIC) + nanoseconds - spent;                          \
            while (read_clock(CLOCK_MONOTONIC) < end) {                                            \
                for (volatile int i = 0; i < 20000; i++) {                                         \
                    work;                                                                          \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
        return spent;                                                                              \
    }

SPENDER(heavy, )
SPENDER(light, )
SPENDER(in_child, )
SPENDER(briefly, )
SPENDER(churn, free(malloc(2000)))

/* Uneven turns cannot keep time with a sampler. */
static long turn(unsigned long *seed, long mean_milliseconds) {
    return (long)(next_random(seed) % 1000) * 2 * mean_milliseconds * MILLISECOND / 1000;
}

static void *take_turns(void *unused) {
    unsigned long seed = 1;
    long spent[3] = {0};
    pthread_setname_np(pthread_self(), "turns");
    while (own_time() < number_argument(0) * MILLISECOND) {
        spent[0] += heavy(turn(&seed, 12));
        spent[1] += light(turn(&seed, 3));
        spent[2] += churn(turn(&seed, 5));
    }
    report("heavy", spent[0]);
    report("light", spent[1]);
    report("churn", spent[2]);
    return unused;
}

/* A thread takes so many milliseconds, and then a child takes a quarter of that. */
SCENARIO(shares) {
    join_thread(start_thread(take_turns, NULL));
    pid_t child = fork();
    if (child == 0) {
        report("in_child", in_child(number_argument(0) * MILLISECOND / 4));
        _exit(0);
    }
    expect_success(child);
    report_usage();
}

static pthread_mutex_t contended = PTHREAD_MUTEX_INITIALIZER;
static int requests[2], answers[2];

SITE void take_lock(void) {
    pthread_mutex_lock(&contended);
    pthread_mutex_unlock(&contended);
}

SITE void await_answer(void) {
    char byte;
    CHECK(read(answers[0], &byte, 1) == 1);
}

SITE void doze(long nanoseconds) {
    nanosleep(&(struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000}, NULL);
}

/* For each request it holds the lock that long, and answers after as long again. */
static void *serve(void *unused) {
    pthread_setname_np(pthread_self(), "helper");
    for (long time; read(requests[0], &time, sizeof time) == sizeof time;) {
        pthread_mutex_lock(&contended);
        CHECK(write(answers[1], "", 1) == 1);
        usleep((useconds_t)(time / 1000));
        pthread_mutex_unlock(&contended);
        usleep((useconds_t)(time / 2000));
        CHECK(write(answers[1], "", 1) == 1);
    }
    return unused;
}

static void add_time_since(long *sum, long *last) {
    long now = read_clock(CLOCK_MONOTONIC);
    *sum += now - *last;
    *last = now;
}

SCENARIO(waits) {
    CHECK(pipe(requests) == 0 && pipe(answers) == 0);
    start_thread(serve, NULL);
    unsigned long seed = 2;
    long spent[4] = {0};
    long start = read_clock(CLOCK_MONOTONIC);
    long last = start;
    while (last - start < number_argument(0) * MILLISECOND) {
        long time = turn(&seed, 40);
        CHECK(write(requests[1], &time, sizeof time) == sizeof time);
        await_answer();
        add_time_since(&spent[0], &last);
        take_lock();
        add_time_since(&spent[1], &last);
        await_answer();
        add_time_since(&spent[0], &last);
        doze(turn(&seed, 15));
        add_time_since(&spent[2], &last);
        heavy(turn(&seed, 25));
        add_time_since(&spent[3], &last);
    }
    report("await_answer", spent[0]);
    report("take_lock", spent[1]);
    report("doze", spent[2]);
    report("heavy", spent[3]);
    report("clock", last - start);
}

static void *live_briefly(void *spent) {
    *(long *)spent += briefly(number_argument(1) * MILLISECOND);
    return NULL;
}

/* So many threads, one after another, of so many milliseconds. */
SCENARIO(short_threads) {
    long spent = 0;
    for (long i = 0; i < number_argument(0); i++) {
        join_thread(start_thread(live_briefly, &spent));
    }
    report("briefly", spent);
    report_usage();
}

static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work = PTHREAD_COND_INITIALIZER;

SITE void *await_work(void *unused) {
    pthread_mutex_lock(&guard);
    for (;;) {
        pthread_cond_wait(&work, &guard);
    }
    return unused;
}

SITE void *be_blocked(void *unused) {
    take_lock();
    return unused;
}

SITE void *be_reading(void *unused) {
    await_answer();
    return unused;
}

SITE void *await_post(void *unused) {
    sem_t posts;
    sem_init(&posts, 0, 0);
    sem_wait(&posts);
    return unused;
}

SITE void *be_joining(void *other) {
    join_thread(*(pthread_t *)other);
    return NULL;
}

SITE void *be_spinning(void *unused) {
    for (;;) {
        heavy(MILLISECOND);
    }
    return unused;
}

SITE void leave_frames_behind(int depth) {
    volatile char room[24] = {0};
    if (depth > 0) {
        leave_frames_behind(depth - 1);
    }
    (void)room[0];
}

/* It needs a frame pointer, and its room is full of what look like frames. */
SITE void sleep_with_room(size_t size) {
    volatile char *room = alloca(size);
    room[0] = 0;
    poll(NULL, 0, -1);
}

SITE void *be_sleeping(void *size) {
    leave_frames_behind(100);
    sleep_with_room((size_t)size);
    return NULL;
}

static pthread_t start_named(const char *name, void *(*body)(void *), void *argument) {
    pthread_t thread = start_thread(body, argument);
    CHECK(pthread_setname_np(thread, name) == 0);
    return thread;
}

/* So many idle threads, of which the fourth waits for a semaphore, and one of every other kind.
 * They stay so until the input ends. */
SCENARIO(every_kind) {
    CHECK(pipe(answers) == 0);
    pthread_mutex_lock(&contended);
    for (long i = 0; i < number_argument(0); i++) {
        start_named(i == 3 ? "posted" : "idle", i == 3 ? await_post : await_work, NULL);
    }
    start_named("blocked", be_blocked, NULL);
    pthread_t reader = start_named("\033[2J) <b>", be_reading, NULL);
    start_named("joining", be_joining, &reader);
    start_named("sleeping", be_sleeping, (void *)1000);
    start_named("spinning", be_spinning, NULL);
    while (pause_for_test()) {
    }
    _exit(0);
}

static pthread_barrier_t all_there;

static void *spin_with_the_others(void *unused) {
    pthread_barrier_wait(&all_there);
    return be_spinning(unused);
}

/* So many threads spin. The first thread ends, or waits in a call that a stop has restarted. */
SCENARIO(spinners) {
    pthread_barrier_init(&all_there, NULL, (unsigned)number_argument(0) + 1);
    for (long i = 0; i < number_argument(0); i++) {
        start_thread(spin_with_the_others, NULL);
    }
    say("ready");
    pthread_barrier_wait(&all_there);
    if (arguments[1]) {
        pthread_exit(NULL);
    }
    poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 1000000);
}

/* A child ends before the pause and is waited for after it. Another is never waited for. */
SCENARIO(odd_children) {
    pid_t child = fork();
    if (child == 0) {
        _exit(light(300 * MILLISECOND) == 0);
    }
    waitid(P_PID, (id_t)child, &(siginfo_t){0}, WEXITED | WNOWAIT);
    pause_for_test();
    expect_success(child);
    signal(SIGCHLD, SIG_IGN);
    if (fork() == 0) {
        report("in_child", in_child(400 * MILLISECOND));
        _exit(0);
    }
    wait(NULL);
    pause_for_test();
}

/* Nobody is told the time of these children, which is a tenth of all. */
SCENARIO(unheard_children) {
    signal(SIGCHLD, SIG_IGN);
    long *spent =
        mmap(NULL, sizeof *spent, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    long start = own_time();
    for (int i = 0; i < 8; i++) {
        heavy(135 * MILLISECOND);
        if (fork() == 0) {
            in_child(15 * MILLISECOND);
            *spent += own_time();
            _exit(0);
        }
        wait(NULL);
    }
    report("all", own_time() - start + *spent);
}

/* Each argument is a library, which runs for a while and is then unloaded. */
SCENARIO(plugins) {
    for (char **path = arguments; *path; path++) {
        void *library = dlopen(*path, RTLD_NOW);
        CHECK(library);
        long start = own_time();
        while (own_time() - start < 200 * MILLISECOND) {
            ((void (*)(void))dlsym(library, "plugin_spin"))();
        }
        dlclose(library);
    }
}

static void *run_other_program(void *unused) {
    execv(arguments[0], arguments);
    return unused;
}

/* The exec comes from a thread that is not the first. */
SCENARIO(then_exec) {
    report("briefly", briefly(200 * MILLISECOND));
    join_thread(start_thread(run_other_program, NULL));
}

static void *pass_on(void *unused) {
    pthread_detach(pthread_self());
    if (read_clock(CLOCK_PROCESS_CPUTIME_ID) < 300 * MILLISECOND) {
        start_thread(pass_on, NULL);
        return unused;
    }
    report("heavy", heavy(300 * MILLISECOND));
    _exit(0);
}

/* Each thread starts the next and ends, so none that is listed is still there a moment later. */
SCENARIO(relay) {
    start_thread(pass_on, NULL);
    pthread_exit(NULL);
}

SITE void read_zeros(void) {
    static char buffer[MIB];
    int zeros = open("/dev/zero", O_RDONLY);
    while (own_time() < 600 * MILLISECOND) {
        CHECK(read(zeros, buffer, sizeof buffer) > 0);
    }
}

SCENARIO(in_kernel) {
    light(200 * MILLISECOND);
    read_zeros();
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    report("kernel", usage.ru_stime.tv_sec * 1000 * MILLISECOND + usage.ru_stime.tv_usec * 1000);
    report_usage();
}

SITE long descend(int depth) {
    volatile char room[1000] = {0};
    return (depth > 0 ? descend(depth - 1) : light(200 * MILLISECOND)) + room[0];
}

SITE void on_signal(int number) {
    heavy(200 * MILLISECOND + number);
}

SCENARIO(odd_stacks) {
    descend(100);
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
}

static unsigned long wandering_seed;

/* It calls itself from one of two places, so hardly two stacks are the same. */
SITE long wander(int depth) {
    if (depth == 0) {
        return briefly(MILLISECOND / 2);
    }
    if (next_random(&wandering_seed) % 2) {
        return wander(depth - 1) * 3;
    }
    return wander(depth - 1) / 5;
}

SCENARIO(wanders) {
    say("ready");
    for (;;) {
        wander(1010);
    }
}

#define TOUCHER(name, value)                                                                       \
    SITE void name(size_t pages) {                                                                 \
        size_t page = (size_t)getpagesize();                                                       \
        char *memory =                                                                             \
            mmap(NULL, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);  \
        madvise(memory, pages *page, MADV_NOHUGEPAGE);                                             \
        for (size_t i = 0; i < pages; i++) {                                                       \
            ((volatile char *)memory)[i * page] = value;                                           \
        }                                                                                          \
        munmap(memory, pages *page);                                                               \
    }

TOUCHER(touch_many, 1)
TOUCHER(touch_few, 2)

SCENARIO(touches) {
    touch_many(6000);
    touch_few(2000);
}

SCENARIO(naps) {
    for (long i = 0; i < number_argument(0); i++) {
        usleep(200);
    }
}

SCENARIO(bursts) {
    for (long i = 0; i < number_argument(0); i++) {
        doze(MILLISECOND / 5);
        heavy(MILLISECOND);
    }
}

SITE void pause_after_work(long nanoseconds) {
    doze(nanoseconds);
}

/* For so many milliseconds it takes turns of work, a pause and a sleep, a few milliseconds each. */
SCENARIO(work_and_pauses) {
    unsigned long seed = 3;
    long spent[2] = {0};
    long last = read_clock(CLOCK_MONOTONIC);
    for (long end = last + number_argument(0) * MILLISECOND; last < end;) {
        for (long until = last + 2 * MILLISECOND; read_clock(CLOCK_MONOTONIC) < until;) {
        }
        add_time_since(&spent[0], &last);
        pause_after_work(2 * MILLISECOND);
        add_time_since(&spent[1], &last);
        doze(turn(&seed, 3));
        add_time_since(&spent[0], &last);
    }
    report("pause_after_work", spent[1]);
}

/* It runs a loop from memory without a file, and names it as a runtime does for perf. */
SCENARIO(generated) {
#ifdef __x86_64__
    /* push rbp; mov rbp, rsp; dec rdi; jnz back; pop rbp; ret */
    static const unsigned char loop[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
                                         0xcf, 0x75, 0xfb, 0x5d, 0xc3};
#else
    /* subs x0, x0, 1; b.ne back; ret */
    static const unsigned loop[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif
    char *code = mmap(NULL, sizeof loop, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, loop, sizeof loop);
    __builtin___clear_cache(code, code + sizeof loop);
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    dprintf(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600), "%lx %zx hot <loop>\n",
            (unsigned long)code, sizeof loop);
    report("pid", getpid());
    while (own_time() < 300 * MILLISECOND) {
        ((void (*)(long))code)(1000000);
    }
}
