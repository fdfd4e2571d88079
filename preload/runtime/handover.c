#include "runtime/handover.h"

#include "base/sharing.h"
#include "base/text.h"
#include "ledger/handover_format.h"
#include "ledger/resident_log.h"
#include "runtime/settings.h"
#include "sample/process.h"

#include <errno.h>

/* No ledger can be larger than this. */
#define LARGEST_CAP (UINT64_C(64) << 30)

/* `run` makes new processes wait while it is far behind with those that have ended. */
#define LONGEST_WAIT_SECONDS 10

struct invitation {
    uint64_t fields[HANDOVER_FIELDS];
    const char *socket_name;
};

/* A forked child inherits these until it begins. */
static enum { NOT_INVITED, HANDED_OVER, RUN_IS_OVER, FAILED } outcome;
static bool has_begun;

static bool read_invitation(struct invitation *invitation) {
    const char *next = settings.run;
    for (size_t i = 0; i < HANDOVER_FIELDS; i++) {
        if (!text_read_decimal(&next, &invitation->fields[i]) || *next++ != ',') {
            return false;
        }
    }
    invitation->socket_name = next;
    return true;
}

/* Returns -ENOKEY if the socket may not be that of `run`. Anyone can take the name once `run` has
 * ended, and whoever has the ledger can write to this process's memory. */
static int connect_by(struct sharing_peer *peer, const char *name, bool is_abstract) {
    int error = sharing_connect(peer, name, is_abstract, LONGEST_WAIT_SECONDS);
    if (error == 0 && !sharing_trusts(peer)) {
        system_close(peer->socket);
        return -ENOKEY;
    }
    return error;
}

static int connect_to_run(struct sharing_peer *peer, const char *name) {
    int error = connect_by(peer, name, true);
    if (error != -ECONNREFUSED) {
        return error;
    }
    error = connect_by(peer, name, false);
    return error == 0 || error == -EAGAIN || error == -ENOKEY ? error : -ECONNREFUSED;
}

static int share_ledger(const struct sharing_peer *peer, enum sharing_kind kind,
                        const struct invitation *invitation,
                        const struct ledger_identity *identity) {
    char label[48];
    text_format(label, sizeof label, HANDOVER_LABEL "%lu", invitation->fields[HANDOVER_PID]);
    /* Beyond the cap there is room for alignment, and for what threads waste when they race. */
    uint64_t cap = settings.max_memory < LARGEST_CAP ? settings.max_memory : LARGEST_CAP;
    struct ledger_home home = {.shared_size = 2 * cap + LEDGER_EXTENTS * LEDGER_FILE_ALIGNMENT,
                               .commits = invitation->fields[HANDOVER_COMMITS]};
    struct sharing_memory memory = {kind};
    int error = sharing_create(&memory, label, home.shared_size, ledger_extent_size(0));
    if (error < 0) {
        return error;
    }
    home.shared = memory.start;
    struct ledger *ledger = NULL;
    if (home.commits && sharing_commit(home.shared, ledger_extent_size(0)) < 0) {
        system_unmap(home.shared, ledger_extent_size(0));
    } else {
        ledger = ledger_create(identity, settings.max_memory, home);
    }
    /* `run` fills this in from outside, but cannot make it. */
    if (ledger) {
        resident_log_require(ledger);
    }
    struct handover_message message = {invitation->fields[HANDOVER_SECRET],
                                       kind == SHARING_SEGMENT ? memory.id : -1, !has_begun};
    /* If even the first extents are not all shared, the process had better write its own dump. */
    error = ledger && !ledger_header(ledger)->directory[LEDGER_RECORD_EXTENTS].is_unfiled
                ? sharing_send(peer, &memory, &message, sizeof message)
                : -ENOMEM;
    sharing_release(&memory);
    if (error == 0) {
        process_adopt_ledger(ledger);
    } else if (ledger) {
        ledger_destroy(ledger);
    }
    return error;
}

static int hand_over(const struct invitation *invitation, const struct ledger_identity *identity) {
    /* The filter that `run` has allows these calls. A further one might kill the process for them.
     */
    if (sharing_count_filters() > invitation->fields[HANDOVER_FILTERS]) {
        return -ECANCELED;
    }
    struct sharing_peer peer;
    int error = connect_to_run(&peer, invitation->socket_name);
    if (error < 0) {
        return error;
    }
    error = -ENOMEM;
    for (enum sharing_kind kind = 0; error < 0 && kind < SHARING_KINDS; kind++) {
        error = share_ledger(&peer, kind, invitation, identity);
    }
    system_close(peer.socket);
    return error;
}

static const char *cause_of(int error) {
    switch (-error) {
    case ECONNREFUSED:
        return "it has a network of its own, and does not see the run's TMPDIR";
    case EAGAIN:
        return "the run is stopped, or far behind";
    case ENOKEY:
        return "the run's user is neither root nor its own, as its user namespace has it";
    case ECANCELED:
        return "it has a seccomp filter, which might kill it for trying";
    case ENOMSG:
        return "the run cannot attach its System V segment";
    default:
        return system_error_text(error);
    }
}

static void warn_of(int error, const struct ledger_identity *identity) {
    static char warning[320];
    text_format(warning, sizeof warning,
                "%s cannot hand its ledger to heapprof run: %s. It writes its own profile if it "
                "exits. Set HEAPPROF_STATE_DIR for one that outlives a kill.",
                identity->command, cause_of(error));
    process_warn_at_first_sample(warning);
}

bool handover_begin_process(const struct ledger_identity *identity) {
    struct invitation invitation;
    if (outcome == RUN_IS_OVER || !read_invitation(&invitation)) {
        return false;
    }
    /* A child that a handler forked here would share its parent's ledger. */
    uint64_t mask = system_block_signals();
    int error = hand_over(&invitation, identity);
    bool is_over =
        error == -ECONNREFUSED && sharing_network_id() == invitation.fields[HANDOVER_NETWORK];
    if (error < 0 && !is_over) {
        warn_of(error, identity);
    }
    if (outcome == HANDED_OVER && process_parents_ledger()) {
        ledger_note_child_started(process_parents_ledger(), error == 0);
    }
    outcome = error == 0 ? HANDED_OVER : is_over ? RUN_IS_OVER : FAILED;
    has_begun = true;
    system_restore_signals(mask);
    return error == 0;
}

bool handover_spares_exit_dump(void) {
    return outcome == HANDED_OVER || outcome == RUN_IS_OVER;
}

void handover_note_fork(void) {
    if (outcome == HANDED_OVER && process_parents_ledger()) {
        ledger_note_child_starting(process_parents_ledger());
    }
}

void handover_note_exec(const char *path) {
    if (outcome != HANDED_OVER) {
        return;
    }
    uint64_t mask = system_block_signals();
    struct ledger *ledger = process_ledger();
    if (ledger && process_is_own()) {
        /* A bad pointer is for the kernel to refuse. */
        ledger_note_successor(
            ledger, path && system_is_readable((uintptr_t)path) ? text_base_name(path) : "");
    }
    system_restore_signals(mask);
}
