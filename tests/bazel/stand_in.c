// Compiled as a PJRT plugin, or with -DGPUS=N as the CUDA driver of a machine with N GPUs.
#include <stddef.h>
#include <string.h>

#ifdef GPUS
int cuInit(unsigned flags) { return GPUS ? 0 : 100; }
int cuDeviceGetCount(int *count) { return *count = GPUS, 0; }
#else

#ifndef CLIENT_ERROR
#define CLIENT_ERROR NULL
#endif
#ifndef DEVICES
#define DEVICES 2
#endif

typedef struct { size_t size; void *extension; } Header;
typedef struct { Header header; const char *error, *message; size_t length; } MessageArgs;
typedef struct { Header header; void *options_and_callbacks[6], *client; } CreateArgs;
typedef struct { Header header; void *client, *devices; size_t count; } DevicesArgs;

static int client;

static void *succeed(void *arguments) { return NULL; }
static void message(MessageArgs *a) { a->message = a->error, a->length = strlen(a->error); }
static const char *create(CreateArgs *a) { return a->client = &client, CLIENT_ERROR; }
static const char *devices(DevicesArgs *a) { return a->count = DEVICES, a->client == &client ? NULL : "no such client"; }

static struct {
  Header header, version;
  int major, minor;
  void *error_destroy, *error_message, *error_code, *initialize, *attributes, *events[5];
  void *create, *destroy, *platform_name, *process_index, *platform_version, *devices;
} api = {
    .header = {sizeof api}, .minor = 54, .error_message = message, .initialize = succeed,
    .create = create, .destroy = succeed, .devices = devices,
};

#ifdef UNDEFINED
extern int cudnn_symbol(void);
void *GetPjrtApi(void) { return cudnn_symbol(), &api; }
#elif defined(RETURN_NULL)
void *GetPjrtApi(void) { return NULL; }
#else
void *GetPjrtApi(void) { return &api; }
#endif
#endif
