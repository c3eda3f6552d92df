"""One log of each sort, with its kind and a piece of its key line. No two show the same failure."""

BAZEL_END = """\
Target //app:plugin.so failed to build
Use --verbose_failures to see the command lines of failed build steps.
INFO: Elapsed time: 12.301s, Critical Path: 3.10s
FAILED: Build did NOT complete successfully
"""
PIP_END = """\
Traceback (most recent call last):
  File "/usr/lib/python3.11/subprocess.py", line 413, in check_call
    raise CalledProcessError(retcode, cmd)
subprocess.CalledProcessError: Command '['bazel', 'build']' returned non-zero exit status 1.
error: subprocess-exited-with-error
ERROR: Failed building wheel for plugin
make: *** [Makefile:12: wheel] Error 1
"""
MIRROR_WARNING = (
    "WARNING: Download from https://mirror.example/zlib.tar.gz failed: class java.io.FileNotFoundException GET "
    "returned 404 Not Found\n"
)
NO_GPU = "E0000 00:00:17.5 41 cuda_platform.cc:51] failed call to cuInit: CUDA_ERROR_NO_DEVICE: no device\n"
COMPILING = (
    "ERROR: /home/ci/src/xla/gpu/BUILD:40:11: Compiling xla/gpu/ring.cc failed: (Exit 1): gcc failed: error "
    "executing command (from target //xla/gpu:ring) /usr/bin/gcc -Werror -c xla/gpu/ring.cc\n"
)
STARLARK = """\
ERROR: An error occurred during the fetch of repository 'zlib':
   Traceback (most recent call last):
\tFile "/home/ci/src/third_party/repo.bzl", line 83, column 30, in _archive_impl
\t\tctx.patch(patch_file, strip = 1)
{error}
ERROR: /home/ci/src/WORKSPACE:19:15: fetching _archive rule //external:zlib: Traceback (most recent call last):
ERROR: no such package '@zlib//': the rule gave up
"""

LOGS = {
    "target": (
        "analysis",
        "no such target",
        MIRROR_WARNING + "ERROR: /home/ci/src/xla/gpu/BUILD:45:19: no such target '@toolkit//cuda:rings': target "
        "'rings' not declared in package 'cuda' and referenced by '//xla/gpu:ring'\n"
        "ERROR: Analysis of target '//app:plugin.so' failed; build aborted\n",
    ),
    "load": (
        "analysis",
        "cannot load",
        "ERROR: Error computing the main repository mapping: cannot load '@xla//tools:gpu.bzl': no such file\n",
    ),
    "visibility": (
        "analysis",
        "Visibility",
        "ERROR: /home/ci/src/app/BUILD:3:11: in cc_library rule //app:client: Visibility error:\n"
        "target '@@xla//xla/gpu:ring' is not visible from\ntarget '//app:client'\n",
    ),
    "starlark": ("analysis", "too old", STARLARK.format(error="Error in fail: the toolkit is too old")),
    "patch": (
        "patch",
        "Error applying",
        STARLARK.format(error="Error in patch: Error applying patch /home/ci/src/zlib/arm.patch: Incorrect Chunk"),
    ),
    "gcc": (
        "compile",
        "RingSize",
        COMPILING + "In file included from xla/gpu/ring.cc:16:\n"
        "./xla/gpu/ring.h:25:16: error: \u2018RingSize\u2019 was not declared in this scope\n"
        '   25 | Size<RingSize> Fail("error: out of memory");\n      |      ^~~~~~~~\n'
        "./xla/gpu/ring.h:25:35: error: template argument 1 is invalid\n" + BAZEL_END + PIP_END,
    ),
    "nvcc": (
        "compile",
        "incomplete type",
        "external/absl/absl/meta/traits.h(169): error: incomplete type is not allowed\n"
        '          detected during:\n            instantiation of class "Holder<T>" at line 88 of xla/gpu/ring.h\n\n'
        '1 error detected in the compilation of "xla/gpu/ring_kernel.cu.cc".\n' + BAZEL_END,
    ),
    "inclusion": (
        "compile",
        "undeclared inclusion",
        "ERROR: /home/ci/src/xla/BUILD:5:11: Compiling xla/a.cc failed: undeclared inclusion(s) in rule '//xla:a':\n"
        "this rule is missing dependency declarations for the following files included by 'xla/a.cc':\n  'xla/b.h'\n",
    ),
    "lld": (
        "link",
        "undefined symbol",
        "ld.lld: error: undefined symbol: xla::Ring::Spin(int)\n>>> referenced by wheel.cc\n"
        "clang: error: linker command failed with exit code 1 (use -v to see invocation)\n" + BAZEL_END,
    ),
    "gtest": (
        "test",
        "Failure",
        "[ RUN      ] RingTest.Grows\nE0000 00:00:17.5 41 status_macros.cc:57] INTERNAL: RET_CHECK failure "
        "(xla/ring.cc:9) size > 0\n[       OK ] RingTest.Grows (1 ms)\n[ RUN      ] RingTest.Spins\n"
        "xla/gpu/ring_test.cc:31: Failure\nExpected equality of these values:\n  ring.turns()\n    Which is: 3\n  4\n"
        "[  FAILED  ] RingTest.Spins (12 ms)\n[  FAILED  ] 1 test, listed below:\n[  FAILED  ] RingTest.Spins\n"
        "//xla/gpu:ring_test    FAILED in 1.2s\n",
    ),
    "absltest": (
        "test",
        "AssertionError",
        "[ RUN      ] DotTest.test_bf16\n[  FAILED  ] DotTest.test_bf16\n" + "=" * 70 + "\n"
        "FAIL: test_bf16 (__main__.DotTest.test_bf16)\n" + "-" * 70 + "\nTraceback (most recent call last):\n"
        '  File "/home/ci/src/tests/dot_test.py", line 12, in test_bf16\n    assert_allclose(a, b)\n'
        "AssertionError: \nNot equal to tolerance rtol=1e-07, atol=0\n\nRan 1 test in 0.412s\n\nFAILED (failures=1)\n",
    ),
    "check": (
        "crash",
        "Check failed",
        NO_GPU + "F0412 10:01:02.123456 4141 shape.cc:88] Check failed: rank() == dims.size() (3 vs. 4)\n"
        "*** Check failure stack trace: ***\n    @     0x7f12a0c1  xla::Shape::Validate()\nAborted (core dumped)\n",
    ),
    "illegal address": (
        "test",
        "ILLEGAL_ADDRESS",
        "jaxlib.xla_extension.XlaRuntimeError: INTERNAL: Failed to launch: CUDA_ERROR_ILLEGAL_ADDRESS: bad access\n",
    ),
    "sanitizer": (
        "crash",
        "heap-use-after-free",
        "==4141==ERROR: AddressSanitizer: heap-use-after-free on address 0x5030001d97f8\n"
        "    #0 0x5647cfdda211 in xla::Ring::Spin(int) xla/gpu/ring.cc:12:3\n",
    ),
    "segfault": ("crash", "Segmentation", "run.sh: line 3:  4141 Segmentation fault      (core dumped) ./model\n"),
    "timeout": ("timeout", "TIMEOUT", "//xla/gpu:slow_test    TIMEOUT in 300.1s\n"),
    "script": ("unknown", "wrong value", "loading the model\nwrong value 3.02 at commit abc123\n"),
    "timings": ("perf", "8.52", "kernel   time\ngather   1.50 ms\nscatter  8.52 ms\n"),
    "memory": ("infra", "Killed", COMPILING + "gcc: fatal error: Killed signal terminated program cc1plus\n" + PIP_END),
    "disk": ("infra", "No space", "xla/a.cc:9:1: fatal error: error writing to /tmp/cc1.s: No space left on device\n"),
    "download": (
        "fetch",
        "Error downloading",
        STARLARK.format(error="Error in download: java.io.IOException: Error downloading [https://x.example/z.tgz]"),
    ),
    "driver": ("infra", "NVML", "Failed to initialize NVML: Driver/library version mismatch\n"),
    "runner": ("infra", "shutdown", "[12 / 90] Compiling a.cc\n##[error]The runner has received a shutdown signal.\n"),
}


def log(name):
    return LOGS[name][2]
