/* A HIP with only the functions that cuInit needs. */
int hipInit(unsigned flags) { return 0; }
int hipRuntimeGetVersion(int *version) { return *version = 60300000, 0; }
int hipGetDeviceCount(int *count) { return *count = 1, 0; }
int hipGetDevicePropertiesR0600(void *properties, int device) { return 0; }
