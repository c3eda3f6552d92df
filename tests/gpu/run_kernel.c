// Usage: run-kernel CUBIN. Runs `sum_rows` on a matrix, checks every sum, and prints the kernel's time.
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 4096, COLUMNS = 8192, THREADS = 256, REPEATS = 20 };

static int matrix[ROWS][COLUMNS], expected[ROWS], sums[ROWS];

static void check(CUresult result) {
  const char *name = "an unknown error";
  if (result == CUDA_SUCCESS) return;
  cuGetErrorName(result, &name);
  fprintf(stderr, "ERROR: the driver answered %s\n", name);
  exit(1);
}

static CUfunction load(const char *cubin) {
  CUdevice device;
  CUcontext context;
  CUmodule module;
  CUfunction kernel;
  check(cuInit(0));
  check(cuDeviceGet(&device, 0));
  check(cuDevicePrimaryCtxRetain(&context, device));
  check(cuCtxSetCurrent(context));
  check(cuModuleLoad(&module, cubin));
  check(cuModuleGetFunction(&kernel, module, "sum_rows"));
  return kernel;
}

static float milliseconds(CUfunction kernel, void **arguments) {
  CUevent start, end;
  float total;
  check(cuEventCreate(&start, 0));
  check(cuEventCreate(&end, 0));
  for (int run = -REPEATS; run < REPEATS; run++) {
    if (run == 0) check(cuEventRecord(start, NULL));  // The earlier runs warm the GPU up.
    check(cuLaunchKernel(kernel, ROWS, 1, 1, THREADS, 1, 1, 0, NULL, arguments, NULL));
  }
  check(cuEventRecord(end, NULL));
  check(cuEventSynchronize(end));
  check(cuEventElapsedTime(&total, start, end));
  return total / REPEATS;
}

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  for (int row = 0; row < ROWS; row++)
    for (int column = 0; column < COLUMNS; column++) expected[row] += matrix[row][column] = 1 + (row + column) % 7;

  CUfunction kernel = load(argv[1]);
  CUdeviceptr input, result;
  int columns = COLUMNS;
  check(cuMemAlloc(&input, sizeof matrix));
  check(cuMemAlloc(&result, sizeof sums));
  check(cuMemcpyHtoD(input, matrix, sizeof matrix));
  float time = milliseconds(kernel, (void *[]){&input, &result, &columns});
  check(cuMemcpyDtoH(sums, result, sizeof sums));

  for (int row = 0; row < ROWS; row++) {
    if (sums[row] == expected[row]) continue;
    fprintf(stderr, "ERROR: sum_rows gave %d for row %d, expected %d\n", sums[row], row, expected[row]);
    return 1;
  }
  printf("sum_rows took %.2f us\n", time * 1000);
  return 0;
}
