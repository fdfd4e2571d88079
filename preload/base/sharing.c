#include "base/sharing.h"

#include "base/system.h"
#include "base/system_call.h"
#include "base/text.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Headers from before Linux 5.14 lack these. */
#define NETWORK_COOKIE_OPTION 71
#define POPULATE_WRITE_ADVICE 23

static int open_socket(void) {
    return (int)CALL(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
}

int sharing_connect(struct sharing_peer *peer, const char *name, bool is_abstract, int seconds) {
    struct sockaddr_un address = {AF_UNIX};
    text_format(address.sun_path + is_abstract, sizeof address.sun_path - 1, "%s", name);
    int socket = open_socket();
    if (socket < 0) {
        return socket;
    }
    struct ucred credentials = {0};
    socklen_t size = sizeof credentials;
    struct timeval limit = {.tv_sec = seconds};
    long error = CALL(setsockopt, socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    error = error ? error : CALL(setsockopt, socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    /* Being stopped and continued interrupts the wait, even with signals blocked. */
    for (bool tries = error == 0; tries; tries = error == -EINTR) {
        error = CALL(connect, socket, &address, sizeof address);
    }
    error = error ? error : CALL(getsockopt, socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size);
    if (error < 0) {
        system_close(socket);
    }
    *peer = (struct sharing_peer){socket, credentials.uid};
    return (int)error;
}

bool sharing_trusts(const struct sharing_peer *peer) {
    return peer->user == 0 || peer->user == (uid_t)CALL(geteuid);
}

uint64_t sharing_network_id(void) {
    uint64_t id = 0;
    socklen_t size = sizeof id;
    int socket = open_socket();
    if (socket >= 0) {
        CALL(getsockopt, socket, SOL_SOCKET, NETWORK_COOKIE_OPTION, &id, &size);
        system_close(socket);
    }
    return id;
}

uint64_t sharing_count_filters(void) {
    if (CALL(prctl, PR_GET_SECCOMP) == 0) {
        return 0;
    }
    /* The buffer is static, since a process may begin on any stack. */
    static char status[8192];
    static const char field[] = "\nSeccomp_filters:\t";
    const char *next = system_read_text("/proc/self/status", status, sizeof status) > 0
                           ? strstr(status, field)
                           : NULL;
    uint64_t count = 1;
    if (next) {
        next += strlen(field);
        text_read_decimal(&next, &count);
    }
    return count;
}

static size_t whole_pages(size_t size) {
    size_t page = getauxval(AT_PAGESZ);
    return (size + page - 1) / page * page;
}

static int map_start(struct sharing_memory *memory, uint64_t size, size_t mapped) {
    long result;
    if (memory->kind == SHARING_MEMFD) {
        result = system_set_file_size(memory->id, size);
        result = result
                     ? result
                     : CALL(mmap, NULL, mapped, PROT_READ | PROT_WRITE, MAP_SHARED, memory->id, 0);
    } else if ((result = CALL(shmat, memory->id, NULL, 0)) > 0) {
        /* A segment can only be attached whole. */
        CALL(munmap, (size_t)result + whole_pages(mapped), size - whole_pages(mapped));
    }
    return system_note_mapping(result, mapped, &memory->start);
}

int sharing_create(struct sharing_memory *memory, const char *label, uint64_t size, size_t mapped) {
    memory->id = (int)(memory->kind == SHARING_MEMFD
                           ? CALL(memfd_create, label, MFD_CLOEXEC)
                           : CALL(shmget, IPC_PRIVATE, size, SHM_NORESERVE | 0600));
    if (memory->id < 0) {
        return memory->id;
    }
    int error = map_start(memory, size, mapped);
    if (error < 0) {
        sharing_release(memory);
    }
    return error;
}

int sharing_map(int descriptor, size_t size, void **memory) {
    return system_note_mapping(
        system_call_mmap(size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0), size, memory);
}

int sharing_send(const struct sharing_peer *peer, const struct sharing_memory *memory,
                 const void *message, size_t size) {
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof memory->id)];
    } rights = {.bytes = {0}};
    struct msghdr packet = {.msg_iov = &(struct iovec){(void *)message, size}, .msg_iovlen = 1};
    if (memory->kind == SHARING_MEMFD) {
        rights.header = (struct cmsghdr){CMSG_LEN(sizeof memory->id), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(&rights.header), &memory->id, sizeof memory->id);
        packet.msg_control = &rights;
        packet.msg_controllen = sizeof rights;
    } else {
        /* In a container even root may lack the right to attach another user's segment. */
        struct shmid_ds owner = {.shm_perm = {.uid = peer->user, .mode = 0600}};
        CALL(shmctl, memory->id, IPC_SET, &owner);
    }
    long result = CALL(sendmsg, peer->socket, &packet, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (result >= 0 && memory->kind == SHARING_SEGMENT) {
        char answer;
        while ((result = CALL(read, peer->socket, &answer, sizeof answer)) == -EINTR) {
        }
        result = result == 0 ? -ENOMSG : result;
    }
    return result < 0 ? (int)result : 0;
}

void sharing_release(const struct sharing_memory *memory) {
    if (memory->kind == SHARING_MEMFD) {
        system_close(memory->id);
    } else {
        CALL(shmctl, memory->id, IPC_RMID, NULL);
    }
}

/* mremap takes no hint, so the place is reserved first. Returns where the memory is afterwards. */
static long move_aside(long memory, size_t size) {
    long place = system_call_mmap(size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    /* A failure leaves the reservation, which may be gone and so is not safe to unmap. */
    return place > 0 && CALL(mremap, memory, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, place) > 0
               ? place
               : memory;
}

int sharing_map_further(void *mapped, uint64_t distance, size_t size, void **memory) {
    /* With an old size of 0, this maps the same memory a second time, and as far as we like. */
    long result = CALL(mremap, mapped, 0, distance + size, MREMAP_MAYMOVE);
    if (result > 0) {
        if (distance > 0) {
            CALL(munmap, result, distance);
        }
        result = move_aside(result + (long)distance, size);
    }
    return system_note_mapping(result, size, memory);
}

int sharing_commit(void *memory, size_t size) {
    long error = CALL(madvise, memory, size, POPULATE_WRITE_ADVICE);
    /* An older kernel has no way to do it. */
    return error == -EINVAL ? 0 : (int)error;
}
