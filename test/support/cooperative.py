"""Random kernels whose threads work together, through shared memory, barriers and shuffles."""

from indirect import IndirectCase


class CooperativeCase(IndirectCase):
    """A kernel is a list of phases. Each ends with a barrier, so no two of them race."""

    def blocks(self):
        self.type = self.pick("int", "unsigned", "float")
        self.t = self.pick(self.type, self.type, "T")
        across, down = self.pick((32, 1), (32, 1), (64, 1), (128, 1), (8, 8), (16, 4), (24, 1))
        self.threads = across * down
        wide, high = self.rng.randint(1, 11), self.pick(1, 1, self.rng.randint(2, 5))
        self.sizes |= {"m": self.threads * wide * high, "k": self.rng.randint(0, 4)}
        self.sizes["n"] = self.sizes["m"] - self.pick(0, self.rng.randint(0, self.threads))
        self.buffers |= {"a": "m", "b": "m", "out": "m"}
        is_dynamic = self.chance(0.25)
        self.launch_bytes = f"{self.threads} * sizeof *out" if is_dynamic else None
        self.shape = f"dim3({wide}, {high}), dim3({across}, {down})"
        self.count = self.pick(str(self.threads), "blockDim.x * blockDim.y")
        lines = [
            f"extern __shared__ {self.t} line_{self.name}[];\n{self.t} *line = line_{self.name};"
            if is_dynamic
            else f"__shared__ {self.t} line[{self.threads}];",
            f"__shared__ {self.t} first;",
            f"const int t = {'threadIdx.y * blockDim.x + ' * (down > 1)}threadIdx.x;",
            f"const int block = {'blockIdx.y * gridDim.x + ' * (high > 1)}blockIdx.x;",
            f"const {self.index} id = block * {self.count} + t;",
            self.pick("", "", "", "if (block == 1) return;", "if (a[block] > 5) return;"),
            f"{self.t} v = {self.pick('id < n ? a[id] : 0', 'a[id]', 'a[t]', 't % 5')};",
            *(self.phase(2) for _ in range(self.rng.randint(1, 3))),
            self.pick(
                "out[id] = v;",
                "if (id < n) out[id] += v;",
                "if (id >= n) return;\nout[id] = v;",
                "if (t == 0) out[block] = v;",
            ),
        ]
        return 0, "\n".join(lines)

    def operand(self):
        """Small and whole, so that no sum rounds or overflows."""
        value = self.pick("v", "v", "v + a[id]", "a[t] + block", "a[block * 3 + t % 3]", "b[id]")
        return self.converted(f"(int({value}) % 23)")

    def phase(self, depth):
        barrier = self.pick("__syncthreads();", "__syncthreads();", "BARRIER;")
        other = self.pick(
            f"{self.count} - 1 - t", f"(t + 1) % ({self.count})", "t / 2", "int(a[id]) % 7", "0"
        )
        share = f"line[t] = {self.operand()};\n{barrier}\n"
        phases = [
            f"{share}v += line[{other}];\n{barrier}",
            f"{share}for (int j = 0; j < {self.pick(4, 'k', 't % 4')}; ++j) v += line[j];\n"
            f"{barrier}",
            f"if (t == 0) first = {self.operand()};\n{barrier}\nv += first;\n{barrier}",
            f"{share}for (int half = 8; half > 0; half /= 2) {{\n"
            f"if (t < half) line[t] += line[t + half];\n{barrier}\n}}\nv = line[0];\n{barrier}",
            f"v = exchange(line, {self.t}({self.operand()}), t, {other});",
            f"if (t == 0) first = 0;\n{barrier}\natomicAdd(&first, {self.t}({self.operand()}));\n"
            f"{barrier}\nv = first;\n{barrier}",
            f"b[id] = {self.operand()};\n{barrier}\nv += b[id - t + ({other})];\n{barrier}",
            f"v += __syncthreads_count({self.operand()} > 3);",
            f"{{\n{self.t} pair[2] = {{v, 1}};\n{share}pair[t % 2] += line[{other}];\n{barrier}\n"
            "v = pair[0] + pair[1];\n}",
        ]
        if self.threads % 32 == 0:
            phases += [
                f"v += __shfl_xor_sync(~0u, {self.operand()}, {self.pick(1, 16)});",
                f"v += __popc(__ballot_sync(~0u, {self.operand()} > 3));",
            ]
        if depth and self.chance(0.4):
            turn = f"turn{depth}"
            uniform = self.pick("k", "2", "block % 3", "int(a[block]) % 3")
            inner = self.phase(depth - 1)
            jump = self.pick("", "", f"if ({turn} == {uniform}) {self.pick('break', 'continue')};")
            return self.pick(
                f"for (int {turn} = 0; {turn} < {uniform}; ++{turn}) {{\n{inner}\n}}",
                f"for (int {turn} = 0; {turn} < 3; ++{turn}) {{\n{jump}\n{inner}\n}}",
                f"if ({uniform} > 0) {{\n{inner}\n}} else {{\n{self.phase(0)}\n}}",
            )
        return self.pick(*phases)
