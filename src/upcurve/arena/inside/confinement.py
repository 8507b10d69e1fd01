"""What a submission's process gives up, for good, before its code is imported."""

import ctypes
import errno
import os
import resource
import sys

from upcurve.arena.protocol import Order

_REFUSED_CALLS = (
    # These hold memory that belongs to no process, where it would not be counted.
    *("memfd_create", "memfd_secret", "shmget", "msgget", "semget", "mq_open"),
    # These reach other processes, or state that outlives the run.
    *("ptrace", "process_vm_readv", "process_vm_writev", "pidfd_getfd", "mincore", "cachestat"),
    *("add_key", "keyctl", "request_key", "syslog"),
    # These lead to new namespaces, or to the kernel's most often broken parts.
    *("unshare", "setns", "clone3", "bpf", "perf_event_open", "userfaultfd", "io_uring_setup"),
)
_ALLOW, _RETURN_ERRNO = 0x7FFF0000, 0x00050000
_MASKED_EQUAL = 7
_CLONE_NEWUSER, _AF_VSOCK = 0x10000000, 40


class _Comparison(ctypes.Structure):
    _fields_ = (
        ("argument", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("first", ctypes.c_uint64),
        ("second", ctypes.c_uint64),
    )


def confine(order: Order) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        os.sched_setaffinity(0, order.cores)
    if not order.sandboxed:
        return
    # Threads count too. This holds a fork bomb for the moment until the arena sees it.
    _lower(resource.RLIMIT_NPROC, 1024 + 32 * len(order.cores))
    _lower(resource.RLIMIT_NOFILE, 4096)
    if order.user is not None:
        os.fchmod(1, 0o622)  # Or /dev/stdout would open only for root.
        os.setgroups([])
        os.setgid(order.user)
        os.setuid(order.user)
        _keep_own_proc_readable()
    _filter_system_calls()


def _lower(limit: int, most: int) -> None:
    hard = resource.getrlimit(limit)[1]
    most = most if hard == resource.RLIM_INFINITY else min(most, hard)
    resource.setrlimit(limit, (most, most))


def _keep_own_proc_readable() -> None:
    """Changing user hands /proc/self to root, unless the process is made dumpable again."""
    pr_set_dumpable = 4
    ctypes.CDLL(None).prctl(pr_set_dumpable, 1, 0, 0, 0)


def _filter_system_calls() -> None:
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(_ALLOW))

    def answer(call: str, error: int, *when: _Comparison) -> None:
        if (number := seccomp.seccomp_syscall_resolve_name(call.encode())) == -1:
            return  # Newer than this libseccomp.
        tests = (_Comparison * len(when))(*when)
        if seccomp.seccomp_rule_add_array(rules, _RETURN_ERRNO | error, number, len(when), tests):
            raise OSError(f"libseccomp refused the rule for {call}")

    for call in _REFUSED_CALLS:
        answer(call, errno.ENOSYS)
    answer("clone", errno.EPERM, _Comparison(0, _MASKED_EQUAL, _CLONE_NEWUSER, _CLONE_NEWUSER))
    # A virtual machine's socket to its host ignores network namespaces.
    answer("socket", errno.EAFNOSUPPORT, _Comparison(0, _MASKED_EQUAL, 0xFFFFFFFF, _AF_VSOCK))
    # Thread pools pin themselves, and complain if that fails. So it succeeds, and does nothing.
    answer("sched_setaffinity", 0)
    if seccomp.seccomp_load(rules):
        raise OSError("the kernel refused the system call filter")
