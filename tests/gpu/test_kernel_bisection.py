"""The Docker executor compiles and runs a CUDA kernel at each commit that it tries. Only the runs see a GPU."""

import json

import pytest

from demo.history import History
from tests.support.cli import xla_bisect

KERNEL = """// Revision {revision}.
extern "C" __global__ void sum_rows(const int *matrix, int *sums, int columns) {{
  __shared__ int total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  const int *row = matrix + blockIdx.x * columns;
  int sum = 0;
  {loop} sum += row[column];
  atomicAdd(&total, sum);
  __syncthreads();
  if (threadIdx.x == 0) sums[blockIdx.x] = total;
}}
"""
COALESCED = "for (int column = threadIdx.x; column < columns; column += blockDim.x)"
DROPS_LAST_COLUMN = "for (int column = threadIdx.x; column < columns - 1; column += blockDim.x)"
UNCOALESCED = "for (int n = columns / blockDim.x, column = threadIdx.x * n; n > 0; n--, column++)"
COMMITS = 16


def history(path, changed_loop, culprit):
    """Every commit touches the kernel and has the same kind of title, so only running it tells them apart."""
    upstream = History(path)
    for revision in range(COMMITS + 1):
        kernel = KERNEL.format(revision=revision, loop=changed_loop if revision >= culprit else COALESCED)
        upstream.add(f"Tune the row reduction, part {revision}", {"xla/service/gpu/sum_rows.cu": kernel})
    return upstream.write()


@pytest.fixture
def bisect(cuda_image, architecture, tmp_path):
    def run(commits, *options):
        cubin = "$XLA_BISECT_OUT/sum_rows.cubin"
        compile_it = f"compile-kernel xla/service/gpu/sum_rows.cu {cubin} --gpu-architecture={architecture}"
        done = xla_bisect(
            *("run", "--upstream", tmp_path / "xla.git", "--good", commits[0], "--bad", commits[-1]),
            *("--build", f"{{ ! ls /dev/nvidia* 2>/dev/null || exit 125; }} && {compile_it}"),
            *("--test", f"run-kernel {cubin}", "--image", cuda_image, "--gpus", 1),
            *("--state", tmp_path / "state", "--json", *options),
        )
        print(done.stderr)
        result = json.loads(done.stdout)
        print(json.dumps({key: value for key, value in result.items() if value and key != "trials"}, indent=2))
        return result

    return run


def test_names_the_commit_whose_kernel_computes_a_wrong_value(bisect, tmp_path):
    commits = history(tmp_path / "xla.git", DROPS_LAST_COLUMN, culprit=11)
    result = bisect(commits, "--jobs", 3)
    assert (result["verdict"], result["commit"]) == ("culprit", commits[11])
    assert result["gpu_seconds"] > 0


def test_names_the_commit_whose_kernel_is_slower(bisect, tmp_path):
    commits = history(tmp_path / "xla.git", UNCOALESCED, culprit=6)
    result = bisect(commits, "--metric", r"sum_rows took ([\d.]+) us")
    assert (result["verdict"], result["commit"]) == ("culprit", commits[6])
