/* Loaded by the CUDA driver through CUDA_INJECTION64_PATH. Writes one line for each launch, copy,
 * allocation and wait that the driver completes.
 *
 * It declares the few CUPTI and driver types that it reads and opens CUPTI at run time, so it builds
 * without a toolkit's headers and can itself report a CUPTI that does not load. Each line is one
 * unbuffered write, which a crash cannot lose and a forked child cannot repeat. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DRIVER_API = 1, API_EXIT = 1, POINTER_MEMORY_TYPE = 2 };
enum { HOST_MEMORY = 1, DEVICE_MEMORY = 2, UNIFIED_MEMORY = 4 };

struct call {
  int site;
  const char *function;
  const void *params;
  const int *status;
  const char *symbol;
  void *context;
};
struct allocation { void *address; size_t bytes; };
struct copy { uintptr_t to, from; size_t bytes; };
struct end_2d { size_t x, y; int memory; uintptr_t host, device, array; size_t pitch; };
struct copy_2d { struct end_2d from, to; size_t width, height; };
struct end_3d { size_t x, y, z, lod; int memory; uintptr_t host, device, array, unused; size_t pitch, height; };
struct copy_3d { struct end_3d from, to; size_t width, height, depth; };

static int log_file = -1;
static int open_captures;
static __thread int in_callback;
static int (*device_of)(void *context, uint32_t *device);
static int (*pointer_attribute)(void *value, int attribute, uintptr_t pointer);

static void emit(const char *format, ...) {
  char line[4096];
  va_list args;
  va_start(args, format);
  int length = vsnprintf(line, sizeof line, format, args);
  va_end(args);
  if (length < 0) return;
  if (length >= (int)sizeof line) length = sizeof line - 1;
  line[length++] = '\n';
  /* A lost event could satisfy an expectation of absence, so the program must not go on. */
  if (write(log_file, line, length) != length) {
    perror("offmatrix: cannot write the CUPTI trace");
    _exit(125);
  }
}

static int starts(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

static int on_host(int memory, uintptr_t pointer) {
  if (memory != UNIFIED_MEMORY) return memory == HOST_MEMORY;
  /* The driver refuses a pointer that it does not know: that is ordinary host memory. */
  unsigned type = 0;
  return pointer_attribute(&type, POINTER_MEMORY_TYPE, pointer) != 0 || type == HOST_MEMORY;
}

static void transfer(int from_host, int to_host, size_t bytes, uint32_t device) {
  if (from_host != to_host)
    emit("cupti: %s device=%u bytes=%zu", from_host ? "upload" : "download", device, bytes);
}

static void record_copy(const char *variant, const void *params, uint32_t device) {
  const struct copy *copy = params;
  if (starts(variant, "HtoD")) {
    transfer(1, 0, copy->bytes, device);
  } else if (starts(variant, "DtoH")) {
    transfer(0, 1, copy->bytes, device);
  } else if (*variant == '\0' || *variant == '_' || starts(variant, "Async")) {
    transfer(on_host(UNIFIED_MEMORY, copy->from), on_host(UNIFIED_MEMORY, copy->to), copy->bytes, device);
  } else if (starts(variant, "DtoD") || strstr(variant, "Peer")) {
    /* Device to device: neither an upload nor a download. */
  } else if (starts(variant, "2D")) {
    const struct copy_2d *box = *(const struct copy_2d *const *)params;
    transfer(on_host(box->from.memory, box->from.device), on_host(box->to.memory, box->to.device),
             box->width * box->height, device);
  } else if (starts(variant, "3D_") || starts(variant, "3DAsync")) {
    const struct copy_3d *box = *(const struct copy_3d *const *)params;
    transfer(on_host(box->from.memory, box->from.device), on_host(box->to.memory, box->to.device),
             box->width * box->height * box->depth, device);
  } else {
    emit("cupti: gap cuMemcpy%s is not decoded", variant);
  }
}

static void record(const struct call *call) {
  const char *name = call->function;
  if (starts(name, "cuStreamBeginCapture")) __atomic_add_fetch(&open_captures, 1, __ATOMIC_SEQ_CST);
  if (starts(name, "cuStreamEndCapture")) __atomic_sub_fetch(&open_captures, 1, __ATOMIC_SEQ_CST);
  /* Work that is captured into a graph has not run, and may never. */
  if (__atomic_load_n(&open_captures, __ATOMIC_SEQ_CST) > 0 || starts(name, "cuGraphLaunch")) {
    if (starts(name, "cuStreamBeginCapture") || starts(name, "cuGraphLaunch"))
      emit("cupti: gap work inside a CUDA graph is not traced");
    return;
  }

  uint32_t device = 0;
  if (call->context) device_of(call->context, &device);
  if (starts(name, "cuLaunchKernel") || starts(name, "cuLaunchCooperativeKernel"))
    emit("cupti: launch device=%u name=%s", device, call->symbol ? call->symbol : "");
  else if (starts(name, "cuMemcpy"))
    record_copy(name + strlen("cuMemcpy"), call->params, device);
  else if (starts(name, "cuMemAlloc_v2") || starts(name, "cuMemAllocAsync") ||
           starts(name, "cuMemAllocManaged") || starts(name, "cuMemAllocFromPool"))
    emit("cupti: allocation device=%u bytes=%zu", device, ((const struct allocation *)call->params)->bytes);
  else if (starts(name, "cuMemAllocPitch"))
    emit("cupti: allocation device=%u", device);
  else if (starts(name, "cuMemFree_v2") || starts(name, "cuMemFreeAsync"))
    emit("cupti: free device=%u", device);
  else if (starts(name, "cuCtxSynchronize") || starts(name, "cuStreamSynchronize") ||
           starts(name, "cuEventSynchronize"))
    emit("cupti: wait device=%u", device);
}

static void on_call(void *user, int domain, uint32_t id, const struct call *call) {
  (void)user, (void)id;
  if (domain != DRIVER_API || call->site != API_EXIT || in_callback) return;
  if (call->status && *call->status != 0) return;
  in_callback = 1;
  record(call);
  in_callback = 0;
}

int InitializeInjection(void) {
  const char *folder = getenv("OFFMATRIX_TRACE_DIR"), *library = getenv("OFFMATRIX_CUPTI");
  if (!folder || !library || log_file >= 0) return 1;

  /* One file for each machine, because appends are not atomic on NFS. */
  char host[256] = "", path[8192];
  gethostname(host, sizeof host - 1);
  snprintf(path, sizeof path, "%s/%s.cupti", folder, host);
  log_file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);

  void *cupti = dlopen(library, RTLD_NOW);
  void *driver = cupti ? dlopen("libcuda.so.1", RTLD_NOW) : NULL;
  if (!driver) {
    emit("cupti: failed %s", dlerror());
    return 1;
  }
  int (*subscribe)(void **, void *, void *) = dlsym(cupti, "cuptiSubscribe");
  int (*enable)(uint32_t, void *, int) = dlsym(cupti, "cuptiEnableDomain");
  device_of = dlsym(cupti, "cuptiGetDeviceId");
  pointer_attribute = dlsym(driver, "cuPointerGetAttribute");
  if (!subscribe || !enable || !device_of || !pointer_attribute) {
    emit("cupti: failed %s lacks the callback interface", library);
    return 1;
  }

  void *subscriber;
  int status = subscribe(&subscriber, (void *)on_call, NULL);
  if (status == 0) status = enable(1, subscriber, DRIVER_API);
  if (status == 0) emit("cupti: attached");
  else emit("cupti: failed subscribing gave CUPTI error %d; is another profiler attached?", status);
  return 1;
}
