// The symbols that are taken from libcuda.so.1 by name. driver.py supplies every function.
static void* (*find)(const char* name, int version);

extern "C" {

void set_finder(void* (*finder)(const char*, int)) { find = finder; }

int cuGetProcAddress_v2(const char* name, void** function, int version, unsigned long long,
                        int* status) {
  *function = find(name, version);
  if (status) *status = *function ? 0 : 1;
  return 0;
}

typedef int (*WithThreePointers)(void*, void*, void*);

int cuLaunchHostFunc(void* stream, void* function, void* data) {
  return ((WithThreePointers)find("cuLaunchHostFunc", 10000))(stream, function, data);
}

int cuPointerGetAttributes(unsigned count, void* attributes, void* data, void* address) {
  typedef int (*Query)(unsigned, void*, void*, void*);
  return ((Query)find("cuPointerGetAttributes", 7000))(count, attributes, data, address);
}

int cuEventElapsedTime(void* milliseconds, void* start, void* end) {
  return ((WithThreePointers)find("cuEventElapsedTime", 2000))(milliseconds, start, end);
}
}
