/* Unlike the helpers' jail, this filter is not made with libseccomp. Its rules have an order, as in
 * "these sockets, and for any other this error", and it refuses every call above a number.
 * libseccomp can say neither, and before 2.6 cannot ask for WAIT_KILLABLY. */
#ifdef __linux__

#include "sandbox/landlock/filter.h"

#include "base/memory.h"
#include "sandbox/landlock/entries.h"
#include "sandbox/landlock/metadata.h"
#include "sandbox/landlock/ruleset.h"
#include "sandbox/landlock/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/fs.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Both are little-endian, so an argument's low half comes first. */
#if defined __x86_64__
#define ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined __aarch64__
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#define ARCHITECTURE 0
#endif

#define ALLOW SECCOMP_RET_ALLOW
#define ASK SECCOMP_RET_USER_NOTIF
#define ANSWER(code) (SECCOMP_RET_ERRNO | (code))

enum {
    LAST_KNOWN_CALL = 462, /* mseal; what a later one can do has not been looked at */
    WAIT_KILLABLY = 1 << 5,
    SOCKET_TYPE_MASK = 0xf,
    MAX_CONDITIONS = 3,
};

/* Holds if the argument, masked, has the value. One without a mask is unused. */
struct condition {
    unsigned argument;
    uint32_t mask;
    uint32_t value;
};

struct program {
    struct sock_filter code[1024];
    unsigned short length;
};

#define IS(argument, value)                     \
    {                                           \
        argument, UINT32_MAX, (uint32_t)(value) \
    }
#define HAS(argument, bits)  \
    {                        \
        argument, bits, bits \
    }
#define TYPE_IS(type)             \
    {                             \
        1, SOCKET_TYPE_MASK, type \
    }
#define WHEN(...) ((const struct condition[MAX_CONDITIONS]){__VA_ARGS__})
#define ALWAYS WHEN({0})

/* Each reaches past the filter, or into something that the user's other processes share. */
static const int absent_calls[] = {
    SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register,
    SYS_open_tree,      SYS_fsopen,         SYS_fspick,
    SYS_add_key,        SYS_request_key,    SYS_keyctl,
    SYS_shmget,         SYS_shmat,          SYS_shmctl,
    SYS_semget,         SYS_semop,          SYS_semtimedop,
    SYS_semctl,         SYS_msgget,         SYS_msgsnd,
    SYS_msgrcv,         SYS_msgctl,         SYS_mq_open,
    SYS_mq_unlink,
};

static void emit(struct program *program, uint16_t code, uint32_t operand, size_t skip_unless)
{
    program->code[program->length++] = (struct sock_filter){code, 0, (uint8_t)skip_unless, operand};
}

/* Among the rules for a call, the first that holds decides. */
static void rule(struct program *program, int call, uint32_t action,
                 const struct condition conditions[MAX_CONDITIONS])
{
    size_t count = 0;
    while (count < MAX_CONDITIONS && conditions[count].mask != 0)
        count++;
    emit(program, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0);
    emit(program, BPF_JMP | BPF_JEQ, (uint32_t)call, 3 * count + 1);
    for (size_t index = 0; index < count; index++) {
        size_t offset = offsetof(struct seccomp_data, args) + 8 * conditions[index].argument;
        emit(program, BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset, 0);
        emit(program, BPF_ALU | BPF_AND, conditions[index].mask, 0);
        emit(program, BPF_JMP | BPF_JEQ, conditions[index].value, 3 * (count - index - 1) + 1);
    }
    emit(program, BPF_RET, action, 0);
}

static void refuse_the_unknown(struct program *program)
{
    emit(program, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch), 0);
    emit(program, BPF_JMP | BPF_JEQ, ARCHITECTURE, 2);
    emit(program, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0);
    emit(program, BPF_JMP | BPF_JGT, LAST_KNOWN_CALL, 1);
    emit(program, BPF_RET, ANSWER(ENOSYS), 0);
}

static void add_common(struct program *program)
{
    for (size_t index = 0; index < COUNT_OF(absent_calls); index++)
        rule(program, absent_calls[index], ANSWER(ENOSYS), ALWAYS);
    const unsigned long requests[] = {TIOCSTI, TIOCLINUX, FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR};
    for (size_t index = 0; index < COUNT_OF(requests); index++)
        rule(program, SYS_ioctl, ANSWER(EPERM), WHEN(IS(1, requests[index])));

    /* A datagram names its own destination, so it needs no connect. */
    rule(program, SYS_socketpair, ALLOW, WHEN(IS(0, AF_UNIX), TYPE_IS(SOCK_STREAM)));
    rule(program, SYS_socketpair, ALLOW, WHEN(IS(0, AF_UNIX), TYPE_IS(SOCK_SEQPACKET)));
    rule(program, SYS_socketpair, ANSWER(EPERM), ALWAYS);
    rule(program, SYS_prlimit64, ALLOW, WHEN(IS(0, 0)));
}

static void add_sockets(struct program *program)
{
    uint32_t create = sockets_can_be_borrowed() ? ALLOW : ASK;
    rule(program, SYS_socket, create, WHEN(IS(0, AF_UNIX), TYPE_IS(SOCK_STREAM)));
    rule(program, SYS_socket, create, WHEN(IS(0, AF_UNIX), TYPE_IS(SOCK_SEQPACKET)));
    rule(program, SYS_socket, ASK, WHEN(IS(0, AF_UNIX)));
    const int families[] = {AF_INET, AF_INET6};
    for (size_t index = 0; index < COUNT_OF(families); index++) {
        int family = families[index];
        rule(program, SYS_socket, create, WHEN(IS(0, family), TYPE_IS(SOCK_STREAM), IS(2, 0)));
        rule(program, SYS_socket, create,
             WHEN(IS(0, family), TYPE_IS(SOCK_STREAM), IS(2, IPPROTO_TCP)));
        rule(program, SYS_socket, ASK, WHEN(IS(0, family), TYPE_IS(SOCK_DGRAM), IS(2, 0)));
        rule(program, SYS_socket, ASK,
             WHEN(IS(0, family), TYPE_IS(SOCK_DGRAM), IS(2, IPPROTO_UDP)));
    }
    rule(program, SYS_socket, ALLOW, WHEN(IS(0, AF_NETLINK), IS(2, NETLINK_ROUTE)));
    rule(program, SYS_socket, ANSWER(EPROTONOSUPPORT), ALWAYS);
    rule(program, SYS_bind, create, ALWAYS);
    rule(program, SYS_listen, ASK, ALWAYS);
    rule(program, SYS_connect, ASK, ALWAYS);

    /* Fast Open connects by sending. */
    rule(program, SYS_sendto, ANSWER(EOPNOTSUPP), WHEN(HAS(3, MSG_FASTOPEN)));
    rule(program, SYS_sendmsg, ANSWER(EOPNOTSUPP), WHEN(HAS(2, MSG_FASTOPEN)));
    rule(program, SYS_sendmmsg, ANSWER(EOPNOTSUPP), WHEN(HAS(3, MSG_FASTOPEN)));
}

static void add_datagrams(struct program *program)
{
    rule(program, SYS_sendto, ALLOW, WHEN(IS(5, 0)));
    rule(program, SYS_sendto, ASK, ALWAYS);

    /* Joining a multicast group makes the kernel tell the network. */
    const int joins[][2] = {
        {IPPROTO_IP, IP_ADD_MEMBERSHIP},         {IPPROTO_IP, IP_ADD_SOURCE_MEMBERSHIP},
        {IPPROTO_IP, MCAST_JOIN_GROUP},          {IPPROTO_IP, MCAST_JOIN_SOURCE_GROUP},
        {IPPROTO_IPV6, IPV6_JOIN_GROUP},         {IPPROTO_IPV6, MCAST_JOIN_GROUP},
        {IPPROTO_IPV6, MCAST_JOIN_SOURCE_GROUP},
    };
    for (size_t index = 0; index < COUNT_OF(joins); index++)
        rule(program, SYS_setsockopt, ANSWER(ENODEV),
             WHEN(IS(1, joins[index][0]), IS(2, joins[index][1])));
}

/* What Landlock's scopes do on a later kernel. */
static void add_signals(struct program *program)
{
    rule(program, SYS_kill, ALLOW, WHEN(IS(0, 0)));
    const int senders[] = {SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo,
                           SYS_rt_tgsigqueueinfo};
    for (size_t index = 0; index < COUNT_OF(senders); index++)
        rule(program, senders[index], ASK, ALWAYS);
    rule(program, SYS_pidfd_send_signal, ANSWER(ENOSYS), ALWAYS);
    rule(program, SYS_fcntl, ASK, WHEN(IS(1, F_SETOWN)));
    rule(program, SYS_fcntl, ANSWER(EPERM), WHEN(IS(1, F_SETOWN_EX)));
    rule(program, SYS_ioctl, ANSWER(EPERM), WHEN(IS(1, FIOSETOWN)));
    rule(program, SYS_ioctl, ANSWER(EPERM), WHEN(IS(1, SIOCSPGRP)));
}

/* An early Landlock lets a file be emptied by anybody who does not open it for writing. */
static void add_truncation(struct program *program, const struct policy *policy)
{
    const uint32_t mask = O_TRUNC | O_ACCMODE;
    const uint32_t modes[] = {O_RDONLY, O_ACCMODE};
    for (size_t index = 0; index < COUNT_OF(modes); index++) {
#ifdef SYS_open
        rule(program, SYS_open, ANSWER(EACCES), WHEN({1, mask, O_TRUNC | modes[index]}));
#endif
        rule(program, SYS_openat, ANSWER(EACCES), WHEN({2, mask, O_TRUNC | modes[index]}));
    }
    rule(program, SYS_openat2, ANSWER(ENOSYS), ALWAYS);
    rule(program, SYS_truncate, policy->has_broker ? ASK : ANSWER(EACCES), ALWAYS);
}

static void add_access(struct program *program)
{
#ifdef SYS_access
    rule(program, SYS_access, ASK, WHEN(IS(1, R_OK)));
#endif
    rule(program, SYS_faccessat, ASK, WHEN(IS(2, R_OK)));
}

/* An open that makes nothing is left alone, unless a hidden file is to read as empty. */
static void add_entries(struct program *program, const struct policy *policy)
{
    bool hides_files = false;
    for (size_t index = 0; index < policy->split_count; index++)
        hides_files |= !policy->splits[index].is_shared;
    for (size_t index = 0; index < entry_call_count; index++) {
        const struct entry_call *shape = &entry_calls[index];
        if (shape->action != ENTRY_OPEN || shape->flags < 0) {
            rule(program, shape->number, ASK, ALWAYS);
            continue;
        }
        unsigned flags = (unsigned)shape->flags;
        rule(program, shape->number, ASK, WHEN(HAS(flags, O_CREAT)));
        if (hides_files)
            rule(program, shape->number, ASK,
                 WHEN({flags, O_ACCMODE | O_PATH | O_DIRECTORY, O_RDONLY}));
    }
}

static void add_appends(struct program *program)
{
    for (size_t index = 0; index < entry_call_count; index++) {
        const struct entry_call *shape = &entry_calls[index];
        if (shape->action == ENTRY_OPEN && shape->flags >= 0)
            rule(program, shape->number, ASK, WHEN(HAS((unsigned)shape->flags, O_APPEND)));
    }
}

static void add_brokered(struct program *program, const struct policy *policy)
{
    add_sockets(program);
    add_datagrams(program);
    if (policy->absent_count > 0)
        add_access(program);
    if (policy->split_count > 0)
        add_entries(program, policy);
    if (policy->journal != NULL)
        add_appends(program);
    if (policy->abi < ABI_SCOPES)
        add_signals(program);
    for (size_t index = 0; index < metadata_call_count; index++) {
        if (metadata_calls[index].number != SYS_truncate)
            rule(program, metadata_calls[index].number, ASK, ALWAYS);
    }
    rule(program, SYS_prlimit64, ASK, ALWAYS);
    rule(program, SYS_ioctl, ASK, WHEN(IS(1, TIOCGPTPEER)));

    /* A later broker would overrule ours, and ours must be able to read a caller's memory. */
    rule(program, SYS_seccomp, ANSWER(EBUSY), WHEN(HAS(1, SECCOMP_FILTER_FLAG_NEW_LISTENER)));
    rule(program, SYS_prctl, ANSWER(0), WHEN(IS(0, PR_SET_DUMPABLE), IS(1, 0)));
}

static long install(struct program *program, unsigned flags)
{
    struct sock_fprog filter = {program->length, program->code};
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
}

bool filter_enter(const struct policy *policy, int *calls, struct error *error)
{
    if (ARCHITECTURE == 0)
        return fail(error, "the Landlock back end needs x86-64 or arm64");
    struct program program = {0};
    refuse_the_unknown(&program);
    add_common(&program);
    if (policy->abi < ABI_TRUNCATE)
        add_truncation(&program, policy);
    if (policy->has_broker) {
        add_brokered(&program, policy);
    } else {
        rule(&program, SYS_socket, ANSWER(EACCES), WHEN(IS(0, AF_UNIX)));
        rule(&program, SYS_prlimit64, ANSWER(EPERM), ALWAYS);
    }
    emit(&program, BPF_RET, ALLOW, 0);

    *calls = -1;
    if (!policy->has_broker)
        return install(&program, 0) == 0 || fail_errno(error, "cannot use seccomp");
    /* Since Linux 5.19, a signal need not cut short a call that the broker has begun. */
    *calls = (int)install(&program, SECCOMP_FILTER_FLAG_NEW_LISTENER | WAIT_KILLABLY);
    if (*calls < 0 && errno == EINVAL)
        *calls = (int)install(&program, SECCOMP_FILTER_FLAG_NEW_LISTENER);
    return *calls >= 0 || fail_errno(error, "cannot broker system calls");
}

#endif
