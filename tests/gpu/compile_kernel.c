// Usage: compile-kernel SOURCE OUTPUT --gpu-architecture=sm_NN. Compiles CUDA C++ to machine code with NVRTC.
#include <nvrtc.h>
#include <stdio.h>

static char source[1 << 16], output[1 << 20];

int main(int argc, char **argv) {
  FILE *file = argc == 4 ? fopen(argv[1], "r") : NULL;
  if (!file || !fread(source, 1, sizeof source - 1, file)) return 2;

  nvrtcProgram program;
  size_t size;
  if (nvrtcCreateProgram(&program, source, argv[1], 0, NULL, NULL)) return 2;
  if (nvrtcCompileProgram(program, 1, (const char **)&argv[3])) {
    nvrtcGetProgramLog(program, output);
    fputs(output, stderr);
    return 1;
  }
  if (nvrtcGetCUBINSize(program, &size) || size > sizeof output || nvrtcGetCUBIN(program, output)) return 2;
  file = fopen(argv[2], "wb");
  return !file || fwrite(output, 1, size, file) != size || fclose(file);
}
