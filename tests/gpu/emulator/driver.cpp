// Stands in for NVIDIA's driver and for NVRTC, so that the command can be tested with `--device gpu`.
//
// Build it with WARP set to the path of warp.h, and put it on LD_LIBRARY_PATH as libcuda.so and as
// libnvrtc.so.12. Its "machine code" is the kernels' text, which the system's compiler takes when it is
// loaded. EMULATED_FAULT can be `old`, `no-device` or `launch`.

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <string>

namespace {

enum Result { SUCCESS = 0, NO_DEVICE = 100, INVALID_IMAGE = 200, INVALID_CONTEXT = 201, NOT_FOUND = 500, LAUNCH_FAILED = 719 };

struct Function {
    void *kernel;
    bool (*launch)(void *, unsigned, unsigned, const void *);
};

thread_local void *current;
std::mutex launches;

bool has_fault(const char *name) {
    const char *fault = getenv("EMULATED_FAULT");
    return fault && !strcmp(fault, name);
}

template <class T, class V> Result give(T *out, V value) {
    *out = value;
    return SUCCESS;
}

}  // namespace

// A real driver refuses these calls from a thread that has not made the context its own.
#define IN_CONTEXT if (!current) return INVALID_CONTEXT

extern "C" {

Result cuDriverGetVersion(int *version) { return give(version, has_fault("old") ? 11040 : 12040); }
Result cuInit(unsigned) { return has_fault("no-device") ? NO_DEVICE : SUCCESS; }
Result cuDeviceGet(int *device, int) { return give(device, 0); }
Result cuDevicePrimaryCtxRetain(void **context, int) { return give(context, &launches); }
Result cuDevicePrimaryCtxRelease_v2(int) { return SUCCESS; }
Result cuCtxGetCurrent(void **context) { return give(context, current); }
Result cuCtxSetCurrent(void *context) { return give(&current, context); }
// The attribute 75 is the major compute capability, and 115 tells of memory pools.
Result cuDeviceGetAttribute(int *value, int attribute, int) { return give(value, attribute == 75 ? 9 : attribute == 115); }
Result cuDeviceGetName(char *name, int length, int) { return strncpy(name, "An emulated GPU", length), SUCCESS; }

Result cuGetErrorString(Result error, const char **text) {
    return give(text, error == NO_DEVICE ? "no CUDA-capable device is detected" : error == LAUNCH_FAILED ? "unspecified launch failure" : "a call was refused");
}

Result cuMemGetInfo_v2(size_t *free, size_t *total) { IN_CONTEXT; return give(free, *total = 1 << 30); }
Result cuMemAllocAsync(void **address, size_t bytes, void *) { IN_CONTEXT; return give(address, memset(malloc(bytes), 0xff, bytes)); }
Result cuMemFreeAsync(void *address, void *) { IN_CONTEXT; return free(address), SUCCESS; }
Result cuMemsetD8Async(void *to, unsigned char byte, size_t bytes, void *) { IN_CONTEXT; return memset(to, byte, bytes), SUCCESS; }
Result cuMemcpyDtoDAsync_v2(void *to, const void *from, size_t bytes, void *) { IN_CONTEXT; return memcpy(to, from, bytes), SUCCESS; }
Result cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes, void *stream) { return cuMemcpyDtoDAsync_v2(to, from, bytes, stream); }
Result cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t bytes, void *stream) { return cuMemcpyDtoDAsync_v2(to, from, bytes, stream); }
Result cuStreamSynchronize(void *) { IN_CONTEXT; return SUCCESS; }

Result cuModuleLoadData(void **module, const char *text) {
    IN_CONTEXT;
    std::string folder = std::filesystem::temp_directory_path() / "kernels-XXXXXX";
    if (!mkdtemp(folder.data())) return INVALID_IMAGE;
    std::ofstream(folder + "/kernels.cpp") << "#include \"" WARP "\"\n" << text << "EMULATED_LAUNCH\n";
    std::string command = "cd '" + folder + "' && c++ -std=c++17 -shared -fPIC -fno-gnu-unique -w kernels.cpp -o kernels.so";
    *module = system(command.c_str()) ? nullptr : dlopen((folder + "/kernels.so").c_str(), RTLD_NOW);
    std::filesystem::remove_all(folder);
    return *module ? SUCCESS : INVALID_IMAGE;
}

Result cuModuleUnload(void *module) { IN_CONTEXT; return dlclose(module), SUCCESS; }

Result cuModuleGetFunction(Function **function, void *module, const char *name) {
    IN_CONTEXT;
    thread_local Function found;
    found = {dlsym(module, name), (decltype(found.launch))dlsym(module, "emulated_launch")};
    return found.kernel ? give(function, &found) : NOT_FOUND;
}

Result cuLaunchKernel(Function *function, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned, unsigned, unsigned, void *, void **parameters, void **) {
    IN_CONTEXT;
    std::lock_guard<std::mutex> alone(launches);
    return !has_fault("launch") && function->launch(function->kernel, blocks, threads, parameters[0]) ? SUCCESS : LAUNCH_FAILED;
}

Result nvrtcVersion(int *major, int *minor) { return give(major, 12), give(minor, 4); }
Result nvrtcGetNumSupportedArchs(int *count) { return give(count, 1); }
Result nvrtcGetSupportedArchs(int *architectures) { return give(architectures, 90); }
Result nvrtcCreateProgram(char **program, const char *text, const char *, int, void *, void *) { return give(program, strdup(text)); }
Result nvrtcDestroyProgram(char **program) { return free(*program), SUCCESS; }
Result nvrtcCompileProgram(char *, int, void *) { return SUCCESS; }
Result nvrtcGetProgramLogSize(char *, size_t *size) { return give(size, 1); }
Result nvrtcGetProgramLog(char *, char *log) { return give(log, 0); }
Result nvrtcGetCUBINSize(char *program, size_t *size) { return give(size, strlen(program) + 1); }
Result nvrtcGetCUBIN(char *program, char *code) { return strcpy(code, program), SUCCESS; }

}
