#!/usr/bin/env python3
"""Time the analysis of PyTorch units beside nvcc. Run it with a Python that has torch."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

from benchmark_speed import measure

BIN = Path("build/bin").resolve()
HEADERS = [
    ["ATen/ATen.h", "ATen/cuda/CUDAContext.h", "cstdio"],
    ["cmath", "ATen/ATen.h", "ATen/cuda/CUDAContext.h", "c10/cuda/CUDAGuard.h", "vector"],
]
CODE = """
template <class T> __global__ void sums(at::PackedTensorAccessor32<T, 2> in, T *out) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= in.size(0))
    return;
  T sum = 0;
  for (int k = 0; k < in.size(1); ++k)
    sum += in[row][k];
  out[row] = sum;
}
at::Tensor sum(at::Tensor x) {
  auto out = at::empty({x.size(0)}, x.options());
  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "sum", [&] {
    sums<scalar_t><<<(x.size(0) + 127) / 128, 128, 0, at::cuda::getCurrentCUDAStream()>>>(
        x.packed_accessor32<scalar_t, 2>(), out.data_ptr<scalar_t>());
  });
  return out;
}
"""


def send(stream: IO[bytes], method: str, parameters: dict[str, Any], **more: int) -> None:
    body = json.dumps({"jsonrpc": "2.0", "method": method, "params": parameters, **more}).encode()
    stream.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    stream.flush()


def await_findings(stream: IO[bytes], version: int) -> None:
    while True:
        length = int(stream.readline().split(b":")[1])
        stream.readline()
        parameters = json.loads(stream.read(length)).get("params", {})
        if "diagnostics" in parameters and parameters.get("version") == version:
            if not any(
                each.get("code", "").startswith("cuda-") for each in parameters["diagnostics"]
            ):
                raise SystemExit(f"no finding: {parameters}")
            return


def time_edits(file: Path, cache: Path) -> float:
    with subprocess.Popen(
        [BIN / "cuda-clangd", "--background-index=false"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "CUDA_REWRITE_CACHE": str(cache)},
    ) as server:
        assert server.stdin and server.stdout
        send(server.stdin, "initialize", {"capabilities": {}}, id=1)
        document = {"uri": file.as_uri(), "version": 0}
        opened = {**document, "languageId": "cuda", "text": file.read_text()}
        send(server.stdin, "textDocument/didOpen", {"textDocument": opened})
        await_findings(server.stdout, 0)
        times = []
        for version in range(1, 6):
            text = file.read_text().replace("T sum = 0", f"T sum = {version}")
            change = {
                "textDocument": {**document, "version": version},
                "contentChanges": [{"text": text}],
                "wantDiagnostics": True,
            }
            start = time.perf_counter()
            send(server.stdin, "textDocument/didChange", change)
            await_findings(server.stdout, version)
            times.append(time.perf_counter() - start)
        server.kill()
    return statistics.median(times)


def main() -> None:
    torch = find_spec("torch")
    if not torch or not torch.origin:
        raise SystemExit("needs torch")
    include = Path(torch.origin).parent / "include"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = [folder / f"unit{number}.cu" for number in range(len(HEADERS))]
        flags = ["nvcc", "-arch=sm_90", "-std=c++17", "--expt-relaxed-constexpr", f"-I{include}"]
        commands = {file: [*flags, "-c", str(file), "-o", f"{file}.o"] for file in files}
        entries = [{"directory": scratch, "file": str(f), "arguments": commands[f]} for f in files]
        (folder / "compile_commands.json").write_text(json.dumps(entries))
        rows = []
        for name, file, headers in zip(
            ["first unit", "a further unit"], files, HEADERS, strict=True
        ):
            file.write_text("".join(f"#include <{header}>\n" for header in headers) + CODE)
            ours = [str(BIN / "cuda-rewrite"), "analyze", "-p", scratch, str(file)]
            rows.append((name, measure(ours, folder).wall, measure(commands[file], folder).wall))
        rows.append(("an edit in cuda-clangd", time_edits(files[1], folder), rows[1][2]))
    print("| Run | Time | nvcc | Ratio |\n|---|--:|--:|--:|")
    for name, own, peer in rows:
        print(f"| {name} | {own:.2f} s | {peer:.1f} s | {own / peer:.3f} |")


if __name__ == "__main__":
    main()
