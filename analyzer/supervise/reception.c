#include "supervise/reception.h"

#include "base/sharing.h"
#include "base/system.h"
#include "ledger/handover_format.h"
#include "support/error.h"
#include "target/room.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <unistd.h>

/* Anyone can connect and then say nothing, so beyond this number the oldest are sent away. */
#define MOST_CALLERS 64
/* These descriptors are left for callers, HTTP clients and files, unless that is more than half. */
#define SPARE_DESCRIPTORS 512
/* A socket's name has room for this much of a directory. */
#define LONGEST_DIRECTORY 80

static void watch(const struct reception *reception, int socket) {
    epoll_ctl(reception->events, EPOLL_CTL_ADD, socket,
              &(struct epoll_event){.events = EPOLLIN | EPOLLET});
}

static int listen_at(const struct reception *reception, const struct sockaddr_un *address) {
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0) {
        return -1;
    }
    /* The program may become any user. */
    mode_t mask = umask(0111);
    bool listens = bind(listener, (const struct sockaddr *)address, sizeof *address) == 0 &&
                   listen(listener, INT_MAX) == 0;
    umask(mask);
    if (!listens) {
        system_close(listener);
        return -1;
    }
    watch(reception, listener);
    return listener;
}

bool reception_open(struct reception *reception) {
    *reception = (struct reception){.file = {AF_UNIX},
                                    .listeners = {-1, -1},
                                    .events = epoll_create1(EPOLL_CLOEXEC),
                                    .lock = PTHREAD_MUTEX_INITIALIZER};
    uint64_t random[2];
    if (reception->events < 0 || getrandom(random, sizeof random, 0) != sizeof random) {
        return FAIL("cannot prepare to collect profiles: %s", strerror(errno));
    }
    const char *directory = getenv("TMPDIR");
    bool fits = directory && *directory == '/' && strlen(directory) <= LONGEST_DIRECTORY;
    struct sockaddr_un abstract = {AF_UNIX};
    char *name = abstract.sun_path + 1;
    snprintf(name, sizeof abstract.sun_path - 1, "%s/heapprof-%016" PRIx64,
             fits ? directory : "/tmp", random[0]);
    if ((reception->listeners[0] = listen_at(reception, &abstract)) < 0) {
        return FAIL("cannot make the socket that collects profiles: %s", strerror(errno));
    }
    snprintf(reception->file.sun_path, sizeof reception->file.sun_path, "%s", name);
    if ((reception->listeners[1] = listen_at(reception, &reception->file)) < 0) {
        reception->file.sun_path[0] = '\0';
    }
    reception->secret = random[1];
    snprintf(reception->invitation, sizeof reception->invitation,
             "%d,%" PRIu64 ",%d,%" PRIu64 ",%" PRIu64 ",%s", getpid(), sharing_network_id(),
             room_is_strict(), sharing_count_filters(), reception->secret, name);
    return true;
}

/* In another IPC namespace the same id is someone else's segment. */
static bool attach_segment(struct ledger_source *source, int id, pid_t maker) {
    struct shmid_ds status;
    size_t page = (size_t)getpagesize();
    if (shmctl(id, IPC_STAT, &status) != 0 || status.shm_cpid != maker ||
        status.shm_segsz <= page) {
        return false;
    }
    char *whole = shmat(id, NULL, 0);
    /* Its maker removes it too, unless it is killed first. */
    shmctl(id, IPC_RMID, NULL);
    if ((intptr_t)whole == -1) {
        return false;
    }
    munmap(whole + page, status.shm_segsz - page);
    *source = (struct ledger_source){-1, .first_page = whole, .shared_size = status.shm_segsz};
    return true;
}

/* This is slower to read, and `heapprof dump` cannot get at it. */
static void trade_descriptor_for_page(struct ledger_source *source) {
    struct stat status;
    void *page = fstat(source->descriptor, &status) == 0
                     ? mmap(NULL, 1, PROT_READ, MAP_SHARED, source->descriptor, 0)
                     : MAP_FAILED;
    if (page != MAP_FAILED) {
        close(source->descriptor);
        *source =
            (struct ledger_source){-1, .first_page = page, .shared_size = (uint64_t)status.st_size};
    }
}

static void admit(struct reception *reception, int caller, const struct handover_message *message,
                  int descriptor) {
    struct ucred peer = {0};
    getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    struct arrival arrival = {
        peer.pid, ++reception->last_number, message->is_new_program, {descriptor}};
    if (descriptor < 0 && !attach_segment(&arrival.source, message->segment, peer.pid)) {
        /* The maker of a segment finds out, and writes its own profile. */
        reception->unreadable += message->segment < 0;
        return;
    }
    if (descriptor < 0) {
        send(caller, "", 1, MSG_NOSIGNAL);
    } else if (reception->descriptors >= reception->most_descriptors) {
        trade_descriptor_for_page(&arrival.source);
    }
    reception->descriptors += arrival.source.descriptor >= 0;
    VECTOR_PUSH(reception->arrivals, arrival);
}

/* Returns false if the caller has yet to speak. Otherwise it is closed. */
static bool hear(struct reception *reception, int caller) {
    struct handover_message message;
    int descriptor = -1;
    union {
        struct cmsghdr header;
        char bytes[CMSG_LEN(sizeof descriptor)];
    } rights;
    struct msghdr packet = {.msg_iov = &(struct iovec){&message, sizeof message},
                            .msg_iovlen = 1,
                            .msg_control = &rights,
                            .msg_controllen = sizeof rights.bytes};
    ssize_t size = recvmsg(caller, &packet, MSG_CMSG_CLOEXEC);
    if (size < 0 && errno == EAGAIN) {
        return false;
    }
    if (size >= 0 && packet.msg_controllen == sizeof rights.bytes) {
        memcpy(&descriptor, CMSG_DATA(&rights.header), sizeof descriptor);
    }
    if (size == sizeof message && message.secret == reception->secret) {
        admit(reception, caller, &message, descriptor);
    } else if (descriptor >= 0) {
        close(descriptor);
    }
    close(caller);
    return true;
}

/* A caller that is sent away learns that its message has failed. */
static void hear_callers(struct reception *reception, size_t most_left) {
    size_t kept = 0;
    for (size_t i = 0; i < reception->callers.count; i++) {
        int caller = reception->callers.items[i];
        bool must_go = reception->callers.count - i > most_left;
        if (must_go) {
            shutdown(caller, SHUT_RD);
        }
        if (hear(reception, caller)) {
            continue;
        }
        if (must_go) {
            close(caller);
        } else {
            reception->callers.items[kept++] = caller;
        }
    }
    reception->callers.count = kept;
}

static int next_caller(const struct reception *reception, int listener) {
    return !reception->is_holding_back && listener >= 0
               ? accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)
               : -1;
}

static void add_caller(struct reception *reception, int caller, size_t most_left) {
    VECTOR_PUSH(reception->callers, caller);
    watch(reception, caller);
    hear_callers(reception, most_left);
}

/* The programs of one process must arrive in order. One that calls by the file may follow one that
 * called by the abstract name, before the process left our network. */
static void take_in(struct reception *reception) {
    size_t most_left = reception->is_closing ? 0 : MOST_CALLERS;
    hear_callers(reception, most_left);
    for (int by_file = 0; by_file >= 0;) {
        by_file = next_caller(reception, reception->listeners[1]);
        for (int caller; (caller = next_caller(reception, reception->listeners[0])) >= 0;) {
            add_caller(reception, caller, most_left);
        }
        if (by_file >= 0) {
            add_caller(reception, by_file, most_left);
        }
    }
}

static void *attend(void *argument) {
    struct reception *reception = argument;
    for (bool is_closing = false; !is_closing;) {
        struct epoll_event event;
        epoll_wait(reception->events, &event, 1, -1);
        pthread_mutex_lock(&reception->lock);
        take_in(reception);
        is_closing = reception->is_closing;
        pthread_mutex_unlock(&reception->lock);
    }
    return NULL;
}

void reception_start(struct reception *reception) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t half = limit.rlim_cur / 2;
    reception->most_descriptors =
        limit.rlim_cur - (half < SPARE_DESCRIPTORS ? half : SPARE_DESCRIPTORS);
    /* Without the thread, ledgers are still taken in whenever they are asked for. */
    reception->has_thread = pthread_create(&reception->thread, NULL, attend, reception) == 0;
}

void reception_hold_back(struct reception *reception, bool holds_back) {
    pthread_mutex_lock(&reception->lock);
    if (holds_back != reception->is_holding_back && !reception->is_closing) {
        take_in(reception);
        reception->is_holding_back = holds_back;
        for (size_t i = 0; i < COUNT_OF(reception->listeners); i++) {
            listen(reception->listeners[i], holds_back ? 0 : INT_MAX);
        }
    }
    pthread_mutex_unlock(&reception->lock);
}

void reception_stop(struct reception *reception) {
    reception_hold_back(reception, false);
    pthread_mutex_lock(&reception->lock);
    reception->is_closing = true;
    /* This wakes the thread, and leaves the queues. */
    for (size_t i = 0; i < COUNT_OF(reception->listeners); i++) {
        shutdown(reception->listeners[i], SHUT_RDWR);
    }
    pthread_mutex_unlock(&reception->lock);
    if (reception->has_thread) {
        pthread_join(reception->thread, NULL);
    }
}

void reception_close(struct reception *reception) {
    if (reception->file.sun_path[0]) {
        unlink(reception->file.sun_path);
    }
    for (size_t i = 0; i < COUNT_OF(reception->listeners); i++) {
        system_close(reception->listeners[i]);
    }
    system_close(reception->events);
    free(reception->callers.items);
    free(reception->arrivals.items);
}

bool reception_take(struct reception *reception, arrival_vector *arrivals) {
    pthread_mutex_lock(&reception->lock);
    take_in(reception);
    *arrivals = reception->arrivals;
    reception->arrivals = (arrival_vector){0};
    bool is_all = !reception->is_holding_back;
    pthread_mutex_unlock(&reception->lock);
    return is_all;
}

void reception_release(struct reception *reception, const struct arrival *arrival) {
    if (arrival->source.first_page) {
        munmap(arrival->source.first_page, 1);
        return;
    }
    close(arrival->source.descriptor);
    pthread_mutex_lock(&reception->lock);
    reception->descriptors--;
    pthread_mutex_unlock(&reception->lock);
}
