"""The system calls that a candidate may make, as a seccomp program.

What is absent matters most: no new process and no shared memory, so that one limit covers all memory; no socket;
no link, FIFO or device, so that whatever a test finds in `tmp_path` is an ordinary file; no way into another process.
"""

import errno
import platform
import struct
import sys

# For each machine: its column in the tables below, and the kernel's name for its calling convention.
_MACHINES = {"x86_64": (1, 0xC000003E), "aarch64": (2, 0xC00000B7)}

# name:x86-64:ARM64
_ALLOWED = """
    read:0:63 write:1:64 readv:19:65 writev:20:66 pread64:17:67 pwrite64:18:68 lseek:8:62 open:2: openat:257:56
    creat:85: close:3:57 dup:32:23 dup2:33: dup3:292:24 fcntl:72:25 flock:73:32 fsync:74:82 fdatasync:75:83
    truncate:76:45 ftruncate:77:46 sendfile:40:71 stat:4: fstat:5:80 lstat:6: newfstatat:262:79 statx:332:291
    statfs:137:43 fstatfs:138:44 access:21: faccessat:269:48 readlink:89: readlinkat:267:78 getdents64:217:61
    getcwd:79:17 chdir:80:49 fchdir:81:50 mkdir:83: mkdirat:258:34 rmdir:84: unlink:87: unlinkat:263:35 rename:82:
    renameat:264:38 renameat2:316:276 umask:95:166 utimensat:280:88 brk:12:214 mmap:9:222 munmap:11:215
    mremap:25:216 mprotect:10:226 madvise:28:233 msync:26:227 futex:202:98 set_robust_list:273:99
    set_tid_address:218:96 rseq:334:293 arch_prctl:158: sched_yield:24:124 sched_getaffinity:204:123 execve:59:221
    exit:60:93 exit_group:231:94 wait4:61:260 rt_sigaction:13:134 rt_sigprocmask:14:135 rt_sigreturn:15:139
    rt_sigtimedwait:128:137 sigaltstack:131:132 restart_syscall:219:128 tgkill:234:131 alarm:37: setitimer:38:103
    getitimer:36:102 pause:34: pipe:22: pipe2:293:59 poll:7: ppoll:271:73 select:23: pselect6:270:72
    epoll_create1:291:20 epoll_ctl:233:21 epoll_wait:232: epoll_pwait:281:22 eventfd2:290:19 sendto:44:206
    recvfrom:45:207 getsockname:51:204 clock_gettime:228:113 clock_getres:229:114 clock_nanosleep:230:115
    nanosleep:35:101 gettimeofday:96:169 time:201: times:100:153 getrusage:98:165 getrandom:318:278 uname:63:160
    sysinfo:99:179 getpid:39:172 getppid:110:173 gettid:186:178 getuid:102:174 geteuid:107:175 getgid:104:176
    getegid:108:177 getrlimit:97:163 setrlimit:160:164 prlimit64:302:261
"""
# These succeed and do nothing. When Burnish runs as root, the candidate owns the machine's /dev/null.
_IGNORED = "chmod:90: fchmod:91:52 fchmodat:268:53"
# Python's `shutil` carries on without extended attributes only if they are "not supported".
_UNSUPPORTED = "listxattr:194:11 llistxattr:195:12 flistxattr:196:13"
# Allowed if argument & mask == value.
_CONDITIONAL = (
    ("clone:56:220", 0, 0x10400, 0x10400),  # a thread that shares its descriptors
    ("socketpair:53:199", 1, 0xF, 1),  # a stream, which asyncio needs, and which can reach no other socket
    ("ioctl:16:29", 1, 0xFFFFFF00, 0x5400),  # a descriptor's flags, and nothing of a file system's
)
_FIRST_RECENT = 424  # from here on the C library falls back to an older call, if it is told that there is none

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _ERRNO, _KILL = 0x7FFF0000, 0x50000, 0x80000000


def supported() -> bool:
    return sys.platform == "linux" and platform.machine() in _MACHINES and sys.maxsize > 2**32


def program() -> bytes:
    column, convention = _MACHINES[platform.machine()]

    def numbers(table: str) -> list[int]:
        return [int(number) for entry in table.split() if (number := entry.split(":")[column])]

    refuse = (_RETURN, 0, 0, _ERRNO | errno.EPERM)
    steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, convention), (_RETURN, 0, 0, _KILL), (_LOAD, 0, 0, 0)]
    for table, answer in ((_ALLOWED, _ALLOW), (_IGNORED, _ERRNO), (_UNSUPPORTED, _ERRNO | errno.ENOTSUP)):
        for number in numbers(table):
            steps += [(_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, answer)]
    for entry, argument, mask, value in _CONDITIONAL:
        steps += [(_IF_EQUAL, 0, 5, numbers(entry)[0]), (_LOAD, 0, 0, 16 + 8 * argument), (_AND, 0, 0, mask)]
        steps += [(_IF_EQUAL, 0, 1, value), (_RETURN, 0, 0, _ALLOW), refuse]
    steps += [(_IF_AT_LEAST, 0, 1, _FIRST_RECENT), (_RETURN, 0, 0, _ERRNO | errno.ENOSYS), refuse]
    return b"".join(struct.pack("HBBI", *step) for step in steps)
