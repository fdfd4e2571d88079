/* ptrace(2) lists the rules, under "Ptrace access mode checking". A look at a process's map takes
 * the weaker of its two modes. Reading its memory takes the stronger, which Yama also guards. */
#include "target/refusal.h"

#include "base/system.h"
#include "support/error.h"
#include "support/temp.h"
#include "target/status_file.h"

#include <errno.h>
#include <linux/capability.h>
#include <mntent.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define IGNORES_PRELOAD "Such a program ignores LD_PRELOAD, so profile a copy of it without "

enum yama_scope { YAMA_OFF, YAMA_ANCESTORS, YAMA_ADMINISTRATORS, YAMA_NOBODY };

struct ids {
    unsigned long real, effective, saved;
};

struct credentials {
    struct ids user, group;
    uint64_t permitted, effective, ambient; /* capabilities */
};

struct situation {
    struct credentials ours, theirs;
    enum yama_scope yama;
    bool may_look;      /* the weaker check passes */
    uid_t memory_owner; /* of its mem file: its user, or root if it is not dumpable */
};

static struct ids ids_in(const struct status_file *file, const char *name) {
    struct ids ids;
    char *next;
    ids.real = strtoul(status_file_field(file, name), &next, 10);
    ids.effective = strtoul(next, &next, 10);
    ids.saved = strtoul(next, NULL, 10);
    return ids;
}

static struct credentials credentials_in(const struct status_file *file) {
    return (struct credentials){ids_in(file, "Uid"), ids_in(file, "Gid"),
                                strtoull(status_file_field(file, "CapPrm"), NULL, 16),
                                strtoull(status_file_field(file, "CapEff"), NULL, 16),
                                strtoull(status_file_field(file, "CapAmb"), NULL, 16)};
}

static enum yama_scope read_yama_scope(void) {
    char text[8] = "";
    system_read_text("/proc/sys/kernel/yama/ptrace_scope", text, sizeof text);
    return text[0] >= '1' && text[0] <= '3' ? (enum yama_scope)(text[0] - '0') : YAMA_OFF;
}

static struct situation survey(pid_t pid, const struct status_file *theirs) {
    struct status_file ours;
    status_file_read(&ours, 0);
    char letter;
    bool may_look = readlink(temp_format("/proc/%d/exe", pid), &letter, 1) >= 0 || errno == ENOENT;
    struct stat memory = {0};
    stat(temp_format("/proc/%d/mem", pid), &memory);
    return (struct situation){credentials_in(&ours), credentials_in(theirs), read_yama_scope(),
                              may_look, memory.st_uid};
}

static bool we_have(const struct situation *situation, int capability) {
    return situation->ours.effective >> capability & 1;
}

static bool are_all(struct ids ids, unsigned long id) {
    return ids.real == id && ids.effective == id && ids.saved == id;
}

/* Only the first user namespace maps every id. */
static bool is_in_user_namespace(void) {
    char map[64];
    return system_read_text("/proc/self/uid_map", map, sizeof map) >= 0 &&
           !strstr(map, " 4294967295");
}

static const char *user_name(unsigned long id) {
    char strings[4096];
    struct passwd entry;
    struct passwd *found = NULL;
    getpwuid_r((uid_t)id, &entry, strings, sizeof strings, &found);
    return found ? temp_copy(found->pw_name) : temp_format("%lu", id);
}

static enum refusal deny(const char *cause, const char *cure) {
    error_record("%s, so there is no permission to read it. %s.", cause, cure);
    return REFUSAL_DENIED;
}

static enum refusal deny_as_privileged(const char *cause, const char *cure) {
    deny(cause, cure);
    return REFUSAL_PRIVILEGED;
}

static const char *more_rights(const struct situation *situation) {
    if (we_have(situation, CAP_SYS_PTRACE)) {
        return "Give heapprof CAP_DAC_READ_SEARCH as well as CAP_SYS_PTRACE";
    }
    return situation->ours.user.effective != 0
               ? "Run as root"
               : "Root lacks CAP_SYS_PTRACE here. Start the container with --cap-add SYS_PTRACE, "
                 "or run heapprof on the host";
}

static enum refusal deny_other_user(const struct situation *situation) {
    const struct credentials *theirs = &situation->theirs;
    unsigned long user = theirs->user.effective != situation->ours.user.effective
                             ? theirs->user.effective
                             : theirs->user.real;
    bool user_may = user != 0 && are_all(theirs->user, user) && situation->memory_owner == user &&
                    theirs->permitted == 0 && situation->yama == YAMA_OFF;
    return deny(
        temp_format("it belongs to the user %s", user_name(user)),
        temp_format("%s%s", more_rights(situation), user_may ? ". Or run as that user" : ""));
}

/* Returns REFUSAL_OTHER if the credentials are no obstacle. */
static enum refusal compare_credentials(const struct situation *situation) {
    const struct credentials *ours = &situation->ours;
    const struct credentials *theirs = &situation->theirs;
    /* A process that root started can have any ids, with no help from its program's file. */
    bool is_ordinary = ours->user.effective != 0 && theirs->user.real == ours->user.effective;
    if (!are_all(theirs->user, ours->user.effective)) {
        return is_ordinary ? deny_as_privileged("it is setuid", IGNORES_PRELOAD "that bit")
                           : deny_other_user(situation);
    }
    if (!are_all(theirs->group, ours->group.effective)) {
        return is_ordinary && !are_all(theirs->group, theirs->group.real)
                   ? deny_as_privileged("it is setgid", IGNORES_PRELOAD "that bit")
                   : deny(temp_format("it runs in group %lu and heapprof in group %lu",
                                      theirs->group.effective, ours->group.effective),
                          more_rights(situation));
    }
    if (theirs->permitted & ~ours->effective) {
        /* Ambient ones are inherited, and a daemon may keep others when it gives up being root. */
        bool may_be_setcap = is_ordinary && theirs->ambient == 0;
        return deny("it has capabilities that heapprof lacks",
                    temp_format("%s%s", more_rights(situation),
                                may_be_setcap ? ". If they come from setcap, the program ignores "
                                                "LD_PRELOAD, so profile a copy of it"
                                              : ""));
    }
    if (situation->memory_owner != ours->user.effective) {
        return deny("it is not dumpable, as after a change of user or PR_SET_DUMPABLE",
                    more_rights(situation));
    }
    return REFUSAL_OTHER;
}

static enum refusal deny_by_yama(const struct situation *situation) {
    return deny(temp_format("Yama lets only %s trace it (kernel.yama.ptrace_scope is %d)",
                            situation->yama == YAMA_ANCESTORS ? "its ancestors" : "administrators",
                            situation->yama),
                temp_format("%s, or set that sysctl to 0", more_rights(situation)));
}

static enum refusal explain_denial(const struct situation *situation) {
    bool may_trace = we_have(situation, CAP_SYS_PTRACE);
    bool may_open = situation->memory_owner == situation->ours.user.effective ||
                    we_have(situation, CAP_DAC_READ_SEARCH) || we_have(situation, CAP_DAC_OVERRIDE);
    if (situation->yama == YAMA_NOBODY) {
        return deny("Yama lets nobody trace it (kernel.yama.ptrace_scope is 3)",
                    "That binds root too, and only a reboot can lower it");
    }
    bool may_be_outside = !situation->may_look && is_in_user_namespace();
    bool credentials_count = situation->may_look ? !may_open : !may_trace;
    enum refusal refusal = credentials_count ? compare_credentials(situation) : REFUSAL_OTHER;
    if (refusal != REFUSAL_OTHER) {
        return refusal;
    }
    if (may_be_outside) {
        return deny("it is outside the user namespace that heapprof runs in",
                    "Run heapprof on the host");
    }
    if (situation->may_look && situation->yama != YAMA_OFF && !may_trace) {
        return deny_by_yama(situation);
    }
    /* The files of root's processes belong to root in either case, so this one cannot be told. */
    if (!situation->may_look && situation->ours.user.effective == 0 && !may_trace) {
        return deny("it is not dumpable, or a security module guards it", more_rights(situation));
    }
    return deny("a security module or a sandbox confines heapprof",
                "Look for AppArmor, SELinux or Landlock in the kernel's log, "
                "or run heapprof outside the sandbox");
}

static bool proc_hides_processes(void) {
    bool hides = false;
    char strings[4096];
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    /* The last mount on /proc is the one that shows. */
    for (struct mntent entry; mounts && getmntent_r(mounts, &entry, strings, sizeof strings);) {
        hides = strcmp(entry.mnt_dir, "/proc") == 0 ? hasmntopt(&entry, "hidepid") != NULL : hides;
    }
    if (mounts) {
        endmntent(mounts);
    }
    return hides;
}

static enum refusal explain_hidden(void) {
    return proc_hides_processes()
               ? deny("/proc is mounted with hidepid, which hides it",
                      geteuid() == 0 ? "Give heapprof CAP_SYS_PTRACE" : "Run as root")
               : deny("it is running, but /proc does not show it",
                      "Mount the /proc of this pid namespace, or run heapprof outside the sandbox");
}

enum refusal refusal_record(pid_t pid, int error) {
    bool is_denial = error == EACCES || error == EPERM;
    if (!is_denial && error != ENOENT && error != ESRCH) {
        error_record("%s.", strerror(error));
        return REFUSAL_OTHER;
    }
    struct status_file status;
    bool is_shown = status_file_read(&status, pid);
    /* Signal 0 is not sent. It only asks whether the process exists. */
    if (!is_shown && (kill(pid, 0) == 0 || errno == EPERM)) {
        return explain_hidden();
    }
    if (!is_denial || !is_shown || status_file_has_ended(&status)) {
        error_record("there is no such process.");
        return REFUSAL_GONE;
    }
    struct situation situation = survey(pid, &status);
    return explain_denial(&situation);
}
