/* Stands in for NVIDIA's libcuda.so.1, with one card: enough of it to be asked what it is. */

int cuInit(unsigned flags) { return STATUS; }

int cuDriverGetVersion(int *version) { *version = VERSION; return 0; }

int cuDeviceGetCount(int *count) { *count = 1; return 0; }

int cuDeviceGetAttribute(int *value, int attribute, int card) {
    *value = attribute == 75 ? CAPABILITY / 10 : CAPABILITY % 10;
    return 0;
}

int cuGetErrorString(int status, const char **text) { *text = "the driver's own words"; return 0; }
