#include "attach/session.h"

#include "base/clock.h"
#include "support/error.h"
#include "support/format.h"
#include "support/temp.h"
#include "target/capture.h"

#include <fcntl.h>
#include <unistd.h>

#define LOOK_INTERVAL (CLOCK_SECOND / 10)
/* With many processes, we rest this many times as long as a look at them all has taken. */
#define REST_FOR_EACH_LOOK 100

static bool is_running(pid_t pid) {
    return proc_read_status(pid, &(struct proc_status){0});
}

/* A container's files would be out of reach once its last process had been killed. */
static int open_root(pid_t pid) {
    const char *root = capture_root_of_files(temp_format("/proc/%d", proc_live_thread(pid)));
    return *root ? open(root, O_PATH | O_CLOEXEC) : -1;
}

/* Returns false if the process should be a member and cannot. */
static bool add_member(struct session *session, pid_t pid, bool may_attach,
                       struct sampling sampling) {
    struct session_member member = {pid};
    enum proc_outcome outcome = proc_copy_ledger(pid, true, &member.copy);
    if (outcome == PROC_NOT_PROFILED && may_attach) {
        member.attachment = attachment_begin(pid, sampling, &session->stops);
        if (!member.attachment) {
            return FAIL_IN(temp_format("cannot attach to process %d", pid));
        }
        session->attached++;
    }
    if (member.attachment || outcome == PROC_COPIED) {
        member.root = open_root(pid);
        VECTOR_PUSH(session->members, member);
    }
    return outcome != PROC_FAILED || !may_attach;
}

static void announce(const struct session *session, size_t left_out) {
    uint64_t longest = 0;
    FOR_EACH (member, session->members) {
        uint64_t pause = member->attachment ? attachment_pause(member->attachment) : 0;
        longest = pause > longest ? pause : longest;
    }
    const char *pause = format_seconds((double)longest / CLOCK_SECOND);
    size_t read = session->members.count - session->attached;
    if (left_out > 0) {
        error_warn("left out %zu of its descendants. --tree attaches to them too.", left_out);
    }
    if (read > 0) {
        error_warn("%s profiled already, and so only read.",
                   session->members.count == 1
                       ? temp_format("process %d is", session->members.items[0].pid)
                       : temp_format("%zu of the processes %s", read, read > 1 ? "are" : "is"));
    }
    if (session->attached > 0 && session->members.count == 1) {
        error_warn("attached to process %d, which was paused for %s.",
                   session->members.items[0].pid, pause);
    } else if (session->attached > 0) {
        error_warn("attached to %zu of the processes, and paused each for %s at most.",
                   session->attached, pause);
    }
}

bool session_begin(struct session *session, pid_t root, bool takes_all, struct sampling sampling) {
    *session = (struct session){0};
    sigemptyset(&session->stops);
    sigaddset(&session->stops, SIGINT);
    sigaddset(&session->stops, SIGTERM);
    sigaddset(&session->stops, SIGHUP);
    sigprocmask(SIG_BLOCK, &session->stops, NULL);
    pid_vector pids = {0};
    VECTOR_PUSH(pids, root);
    proc_add_descendants(&pids);
    size_t left_out = 0;
    bool has_failed = false;
    FOR_EACH (pid, pids) {
        size_t before = session->members.count;
        if (*pid == getpid() || has_failed) {
            continue;
        }
        if (add_member(session, *pid, takes_all || *pid == root, sampling)) {
            left_out += session->members.count == before && is_running(*pid);
        } else if (*pid == root && (!takes_all || pids.count == 1)) {
            has_failed = true;
        } else if (is_running(*pid)) {
            error_warn("%s", error_text());
            session->failures++;
        }
    }
    free(pids.items);
    if (session->members.count > 0) {
        announce(session, left_out);
    }
    return session->members.count > 0 ||
           (!has_failed && FAIL("none of the processes could be attached to"));
}

/* Returns whether any member is left. */
static bool look(struct session *session) {
    bool has_any = false;
    FOR_EACH (member, session->members) {
        member->has_ended =
            member->has_ended ||
            !(member->attachment ? attachment_look(member->attachment) : is_running(member->pid));
        has_any |= !member->has_ended;
    }
    return has_any;
}

void session_wait(struct session *session, uint64_t duration) {
    uint64_t start = clock_monotonic();
    for (uint64_t now = start; now - start < duration; now = clock_monotonic()) {
        if (!look(session)) {
            error_warn("%s ended, or gone on to another program.",
                       session->members.count > 1 ? "each process has" : "the process has");
            return;
        }
        uint64_t rest = REST_FOR_EACH_LOOK * (clock_monotonic() - now);
        rest = rest < LOOK_INTERVAL ? LOOK_INTERVAL : rest > CLOCK_SECOND ? CLOCK_SECOND : rest;
        uint64_t left = duration - (now - start);
        struct timespec time = clock_timespec(rest < left ? rest : left);
        if (sigtimedwait(&session->stops, NULL, &time) > 0) {
            return;
        }
    }
}

static void copy_ledger(struct session *session, struct session_member *member) {
    struct ledger_copy fresh = {0};
    if (member->attachment ? attachment_copy_ledger(member->attachment, &fresh)
                           : proc_copy_ledger(member->pid, true, &fresh) == PROC_COPIED) {
        ledger_copy_free(&member->copy);
        member->copy = fresh;
        member->has_ended = !fresh.is_written;
    } else if (member->attachment) {
        error_warn("the ledger of process %d %s", member->pid, error_text());
        session->failures++;
    } else {
        error_warn("process %d can no longer be read, so its profile is from the start of this "
                   "command.",
                   member->pid);
        member->has_ended = true;
    }
}

void session_end(struct session *session) {
    FOR_EACH (member, session->members) {
        copy_ledger(session, member);
        if (member->attachment && !attachment_end(member->attachment)) {
            error_warn(
                "process %d keeps its hooks until the next attachment, and they sample nothing: %s",
                member->pid, error_text());
        }
        member->attachment = NULL;
    }
}

struct profile *session_profile(const struct session_member *member,
                                struct symbolizer *symbolizer) {
    const struct debug_search *usual = symbolizer->search;
    struct debug_search search = *usual;
    if (member->has_ended && member->root >= 0 && !search.sysroot) {
        search.sysroot = temp_format("/proc/self/fd/%d", member->root);
    }
    symbolizer->search = &search;
    struct profile *profile = capture_profile(&member->copy, DUMP_COMMAND,
                                              member->has_ended ? 0 : member->pid, symbolizer);
    symbolizer->search = usual;
    return profile;
}

void session_free(struct session *session) {
    FOR_EACH (member, session->members) {
        if (member->attachment) {
            attachment_end(member->attachment);
        }
        if (member->root >= 0) {
            close(member->root);
        }
        ledger_copy_free(&member->copy);
    }
    free(session->members.items);
}
