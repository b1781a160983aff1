/* Preloaded into a build command and all its children, to log what their result depends on. Each
 * record is a letter, a text and a NUL:
 *
 *   R  a path that was read, or looked for      X  one whose real place matters      D  a folder that was listed
 *   P  a program that is being started
 *   V  a variable that was read                 N  a child was asked to build for this processor
 *   +  a program is being started               -  it was not     S  a program came up watched
 *   ?  something that cannot be watched
 *
 * It must not allocate, since it also runs between vfork and exec. */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <linux/fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>

/* Declared here because the C library's own headers would clash with the wrappers below. */
extern char **environ;
long syscall(long number, ...);

static char log_path[PATH_MAX];

static char *variable(const char *name) {
  size_t length = strlen(name);
  for (char **entry = environ; entry && *entry; entry++)
    if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=') return *entry + length + 1;
  return NULL;
}

static void record(char letter, const char *folder, const char *text) {
  if (!log_path[0]) {
    const char *path = variable("OFFMATRIX_WATCH_LOG");
    if (!path || strlen(path) >= sizeof log_path) return;
    strcpy(log_path, path);
  }
  char line[2 * PATH_MAX + 3] = {letter};
  if (strlen(folder) + strlen(text) + 3 > sizeof line) line[0] = '?';
  else strcat(strcat(strcat(line, folder), *folder ? "/" : ""), text);

  /* Opened each time, because programs close descriptors that they do not know. */
  int saved = errno;
  long length = strlen(line) + 1, log = syscall(SYS_openat, AT_FDCWD, log_path, O_WRONLY | O_APPEND | O_CLOEXEC);
  /* A log with a hole would allow a stale hit, and one that is gone allows none. */
  if (log < 0 || syscall(SYS_write, log, line, length) != length) syscall(SYS_unlinkat, AT_FDCWD, log_path, 0);
  if (log >= 0) syscall(SYS_close, log);
  errno = saved;
}

static void record_path(char letter, int at, const char *path) {
  if (!path || !*path) return;
  char folder[PATH_MAX] = "";
  if (*path != '/') {
    int saved = errno;
    char link[32] = "/proc/self/fd/", *digit = link + strlen(link);
    for (int scale = 1000000000; scale; scale /= 10)
      if (at >= scale || scale == 1) *digit++ = '0' + at / scale % 10;
    long length = at == AT_FDCWD ? syscall(SYS_getcwd, folder, sizeof folder)
                                 : syscall(SYS_readlinkat, AT_FDCWD, link, folder, sizeof folder - 1);
    errno = saved;
    if (length <= 0) letter = '?';
  }
  record(letter, folder, path);
}

/* The loader's search cannot be watched, so the places where it would have looked are added. */
static int record_library(struct dl_phdr_info *library, size_t size, void *search_path) {
  const char *slash = strrchr(library->dlpi_name, '/');
  Dl_serinfo *search = search_path;
  if (slash) record_path('R', AT_FDCWD, library->dlpi_name);
  for (unsigned at = 0; slash && search && at < search->dls_cnt; at++)
    if (*search->dls_serpath[at].dls_name == '/') record('R', search->dls_serpath[at].dls_name, slash + 1);
  return (void)size, 0;
}

static long own_pid;

__attribute__((constructor)) static void start(void) {
  char program[PATH_MAX] = "";
  record(syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", program, sizeof program - 1) > 0 ? 'X' : '?', "", program);
  record('S', "", "");
  own_pid = syscall(SYS_getpid);
  static union { Dl_serinfo info; char room[65536]; } search;
  int known = !dlinfo(_r_debug.r_map, RTLD_DI_SERINFOSIZE, &search) && search.info.dls_size <= sizeof search &&
              !dlinfo(_r_debug.r_map, RTLD_DI_SERINFO, &search);
  if (!known) record('?', "", "its libraries' search path is not known");
  dl_iterate_phdr(record_library, known ? &search : NULL);
}

/* Again, for the plugins that were loaded meanwhile. After a fork, the loader's lock may be held. */
__attribute__((destructor)) static void record_plugins(void) {
  if (syscall(SYS_getpid) == own_pid) dl_iterate_phdr(record_library, NULL);
}

void _exit(int status) {
  record_plugins();
  for (;;) syscall(SYS_exit_group, status);
}

void _Exit(int status) { _exit(status); }

char *getenv(const char *name) {
  record('V', "", name);
  return variable(name);
}

char *secure_getenv(const char *name) { return getenv(name); }

/* Before glibc 2.36, dlsym gives the oldest version of a function, which behaves differently. */
static void *next(const char *name) {
  const char *version = !strcmp(name, "realpath") ? "GLIBC_2.3" : strstr(name, "posix_spawn") ? "GLIBC_2.15" : NULL;
  void *current = version ? dlvsym(RTLD_NEXT, name, version) : NULL;
  return current ? current : dlsym(RTLD_NEXT, name);
}

#define NEXT(name) ((__typeof__(&name))next(#name))
#define WRAP(type, name, parameters, arguments, noting) \
  type name parameters {                                \
    noting;                                             \
    return NEXT(name) arguments;                        \
  }

static void record_open(int at, const char *path, int flags) {
  if ((flags & O_ACCMODE) != O_WRONLY && !(flags & O_TRUNC)) record_path(flags & O_DIRECTORY ? 'D' : 'R', at, path);
}

#define MODE va_list rest; va_start(rest, flags); int mode = va_arg(rest, int); va_end(rest)
#define WRAP_OPENING(suffix)                                                                                          \
  WRAP(int, open##suffix, (const char *path, int flags, ...), (path, flags, mode), MODE; record_open(AT_FDCWD, path, flags)) \
  WRAP(int, openat##suffix, (int at, const char *path, int flags, ...), (at, path, flags, mode), MODE; record_open(at, path, flags)) \
  WRAP(int, __open##suffix##_2, (const char *path, int flags), (path, flags), record_open(AT_FDCWD, path, flags))     \
  WRAP(int, __openat##suffix##_2, (int at, const char *path, int flags), (at, path, flags), record_open(at, path, flags)) \
  WRAP(void *, fopen##suffix, (const char *path, const char *how), (path, how), if (*how == 'r') record_path('R', AT_FDCWD, path)) \
  WRAP(void *, freopen##suffix, (const char *path, const char *how, void *file), (path, how, file), if (*how == 'r') record_path('R', AT_FDCWD, path))

/* The C library has one or the other of stat and __xstat, so these go to the kernel, whose structure
 * is the same on 64-bit machines. */
static int look(int at, const char *path, void *result, int flags) {
  record_path('R', at, path);
  return syscall(SYS_newfstatat, at, path, result, flags);
}

#define WRAP_LOOKING(suffix)                                                                                        \
  int stat##suffix(const char *path, void *result) { return look(AT_FDCWD, path, result, 0); }                     \
  int lstat##suffix(const char *path, void *result) { return look(AT_FDCWD, path, result, AT_SYMLINK_NOFOLLOW); }  \
  int fstatat##suffix(int at, const char *path, void *result, int flags) { return look(at, path, result, flags); } \
  int __xstat##suffix(int v, const char *path, void *result) { return (void)v, look(AT_FDCWD, path, result, 0); }  \
  int __lxstat##suffix(int v, const char *path, void *result) { return (void)v, look(AT_FDCWD, path, result, AT_SYMLINK_NOFOLLOW); } \
  int __fxstatat##suffix(int v, int at, const char *path, void *result, int flags) { return (void)v, look(at, path, result, flags); }

WRAP_OPENING()
WRAP_OPENING(64)
WRAP_LOOKING()
WRAP_LOOKING(64)
WRAP(int, statx, (int at, const char *path, int flags, unsigned mask, void *result), (at, path, flags, mask, result), record_path('R', at, path))
WRAP(int, access, (const char *path, int how), (path, how), record_path('R', AT_FDCWD, path))
WRAP(int, eaccess, (const char *path, int how), (path, how), record_path('R', AT_FDCWD, path))
WRAP(int, euidaccess, (const char *path, int how), (path, how), record_path('R', AT_FDCWD, path))
WRAP(int, faccessat, (int at, const char *path, int how, int flags), (at, path, how, flags), record_path('R', at, path))
WRAP(long, readlink, (const char *path, char *target, size_t size), (path, target, size), record_path('X', AT_FDCWD, path))
WRAP(char *, realpath, (const char *path, char *target), (path, target), record_path('X', AT_FDCWD, path))
WRAP(char *, __realpath_chk, (const char *path, char *target, size_t size), (path, target, size), record_path('X', AT_FDCWD, path))
WRAP(char *, canonicalize_file_name, (const char *path), (path), record_path('X', AT_FDCWD, path))
WRAP(void *, opendir, (const char *path), (path), record_path('D', AT_FDCWD, path))
WRAP(int, scandir, (const char *path, void *list, void *filter, void *order), (path, list, filter, order), record_path('D', AT_FDCWD, path))
WRAP(int, scandir64, (const char *path, void *list, void *filter, void *order), (path, list, filter, order), record_path('D', AT_FDCWD, path))
WRAP(int, dlclose, (void *library), (library), record_plugins())
WRAP(int, connect, (int socket, const void *address, unsigned size), (socket, address, size), record('?', "", "it talks to a server"))
WRAP(int, system, (const char *command), (command), record('+', "", ""))
WRAP(void *, popen, (const char *command, const char *how), (command, how), record('+', "", ""))

static void record_start(const char *program, char *const *argv, int searches_path) {
  for (; argv && *argv; argv++)
    if (**argv == '-' && strstr(*argv, "native")) record('N', "", "");
  record('+', "", "");
  if (!searches_path || strchr(program, '/')) return record_path('P', AT_FDCWD, program);
  for (const char *rest = variable("PATH"); rest; rest = strchr(rest, ':') ? strchr(rest, ':') + 1 : NULL) {
    char path[PATH_MAX] = "";
    size_t length = strcspn(rest, ":");
    if (length + strlen(program) + 2 > sizeof path) continue;
    record_path('P', AT_FDCWD, strcat(strcat(strncat(path, rest, length), length ? "/" : ""), program));
    if (syscall(SYS_faccessat, AT_FDCWD, path, 1) == 0) return;
  }
}

/* All of these return something other than 0 only if the program did not start. */
#define WRAP_STARTING(name, parameters, arguments, searches_path) \
  int name parameters {                                           \
    record_start(program, argv, searches_path);                   \
    int failed = NEXT(name) arguments;                            \
    if (failed) record('-', "", "");                              \
    return failed;                                                \
  }

WRAP_STARTING(execv, (const char *program, char *const *argv), (program, argv), 0)
WRAP_STARTING(execvp, (const char *program, char *const *argv), (program, argv), 1)
WRAP_STARTING(execve, (const char *program, char *const *argv, char *const *env), (program, argv, env), 0)
WRAP_STARTING(execvpe, (const char *program, char *const *argv, char *const *env), (program, argv, env), 1)
WRAP_STARTING(posix_spawn, (int *pid, const char *program, void *files, void *how, char *const *argv, char *const *env), (pid, program, files, how, argv, env), 0)
WRAP_STARTING(posix_spawnp, (int *pid, const char *program, void *files, void *how, char *const *argv, char *const *env), (pid, program, files, how, argv, env), 1)
