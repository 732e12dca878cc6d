"""One random kernel whose threads work alone, with its launch, for grids.py."""

import re


class Case:
    def __init__(self, rng, name):
        self.rng, self.name = rng, name
        self.type = self.pick("float", "float", "double", "int", "unsigned")
        self.t = self.pick(self.type, self.type, "T")
        self.index = self.pick("int", "int", "int", "unsigned", "size_t", "long")
        self.sizes = {"m": self.size(), "n": self.size(), "k": self.size()}
        self.buffers = {}
        self.top = []
        self.margin = 0
        self.triangles = True
        self.in_place = False
        self.has_steps = self.steps_pointers = False
        self.declares_ahead = self.chance(0.25)
        self.namespace = self.pick("", "", "", f"space_{name}")
        self.launch_bytes = None

    def pick(self, *choices):
        return self.rng.choice(choices)

    def chance(self, share):
        return self.rng.random() < share

    def size(self):
        return self.pick(
            self.rng.randint(17, 80), self.rng.randint(17, 80), 4 * self.rng.randint(5, 20)
        )

    def long(self):
        return self.pick(self.rng.randint(128, 300), 256, self.rng.randint(0, 140))

    def at(self, array, row, column, pitch, size):
        self.buffers[array] = size
        return self.pick(
            f"{array}[{row} * {pitch} + {column}]",
            f"{array}[{column} + {pitch} * {row}]",
            f"AT({array}, {row}, {column}, {pitch})",
            f"{array}[flat({row}, {column}, {pitch})]",
            f"(*({array} + {row} * {pitch} + {column}))",
        )

    def matrix(self, array, row, rows, column, columns):
        """An element of a matrix that is stored by rows or by columns."""
        if self.chance(0.6):
            return self.at(array, row, column, columns, f"{rows} * {columns}")
        return self.at(array, column, row, rows, f"{rows} * {columns}")

    def vector(self, array, index, size):
        self.buffers[array] = size
        return f"{array}[{index}]"

    def loop(self, counter, end, body, begin="0"):
        test = self.pick(f"{counter} < {end}", f"{end} > {counter}", f"{counter} < {end}")
        if str(begin) == "0" and self.chance(0.15):
            test = self.pick(f"{counter} != {end}", f"{end} != {counter}")
        step = self.pick(f"++{counter}", f"{counter}++", f"{counter} += 1")
        declared = f"{self.index} {counter}"
        if self.declares_ahead and ("continue" in body or self.chance(0.4)):
            return f"{declared} = {begin};\nfor (; {test}; {step}) {{\n{body}\n}}"
        if self.declares_ahead:
            return f"{declared} = {begin};\nwhile ({test}) {{\n{body}\n{step};\n}}"
        if self.chance(0.25):
            self.top.append(f"{declared};")
            declared = counter
        return f"for ({declared} = {begin}; {test}; {step}) {{\n{body}\n}}"

    def converted(self, term):
        """Now and then the term goes through a conversion, a macro or a namespace's function."""
        return self.pick(
            *[term] * 12,
            f"{self.t}((unsigned char)(int({term}) * 50) / 50)",
            f"{self.t}(short(int({term}) * 9000) > 0)",
            f"{self.t}(unsigned(int({term})) - 3 < 2)",
            f"({term} * GAIN)",
            f"{self.t}(int({term}) % (LIMIT))",
            f"{self.t}(narrow(int({term}) * 40) > 0)",
            f"maths::scaled({term})",
            f"scaled({term})",
        )

    def update(self, total, term):
        """Mostly reductions, and some that only look like one."""
        term = self.converted(term)
        larger = (
            "max" if self.type in ("int", "unsigned") else "fmax" + "f" * (self.type == "float")
        )
        return self.pick(
            *[f"{total} += {term};"] * 4,
            f"{total} = {total} + {term};",
            f"{total} = {term} + {total};",
            f"{total} -= {term};",
            f"{total} = {larger}({total}, {term});",
            f"if ({term} > {total}) {total} = {term};",
            f"const {self.t} term = {term}; if (term > 3) {total} += term;",
            f"const {self.t} term = {term}; if (term < 2) continue; {total} += term;",
            f"{total} = {term} - {total};",
            f"{total} = {total} / 2 + {term};",
            f"{total} += {term}; if ({total} > 90) break;",
        )

    def accumulate(self, target, loop):
        """`loop` makes the loop around an update of the given lvalue."""
        if self.chance(0.35):
            first = self.pick("", f"{target} = 1;", f"{target} *= 2;")
            return f"{first}\n{loop(target)}\n{self.pick('', f'{target} += 3;')}"
        last = self.pick(
            f"{target} = sum;", f"{target} = 2 * sum + {target};", f"if (sum > 9) {target} = sum;"
        )
        return f"{self.t} sum = {self.pick(0, 0, 1, target)};\n{loop('sum')}\n{last}"

    def product(self):
        self.sizes["k"] = self.pick(self.size(), self.size(), self.rng.randint(0, 17))
        a, b = self.matrix("a", "row", "m", "i", "k"), self.matrix("b", "i", "k", "col", "n")
        term = self.pick(
            f"{a} * {b}", f"{a} * {b}", f"({a} + {b})", f"{a} * {b} * {self.vector('w', 'i', 'k')}"
        )
        out = self.matrix("out", "row", "m", "col", "n")
        return 2, self.accumulate(
            out, lambda total: self.loop("i", "k", self.update(total, term), self.pick(0, 0, 1))
        )

    def transpose(self):
        source = self.at("a", "col", "row", "m", "m * n")
        target = self.at("out", "row", "col", "n", "m * n")
        other = self.matrix("b", "row", "m", "col", "n")
        return 2, self.pick(
            f"{target} = {source};",
            f"const {self.t} v = {source};\n{target} = v * v + {other};",
            f"{target} += {source};",
            f"if ({source} > 2) {target} = {other};",
        )

    def rows(self):
        self.sizes["k"] = self.long()
        a = self.matrix("a", "row", "m", "i", "k")
        term = self.pick(a, f"{a} * {self.vector('w', 'i', 'k')}")
        code = self.accumulate(
            self.vector("out", "row", "m"),
            lambda total: self.loop("i", "k", self.update(total, term)),
        )
        element = self.at("b", "row", "j", "k", "m * k")
        return 1, code + "\n" + self.pick(
            "",
            "",
            "",
            self.loop("j", "k", f"{element} += out[row];"),
            self.loop("j", "k", f"{element} += b[row * k + j - 1];", 1),
        )

    def scans(self):
        """Loops that store as they go, and may read their neighbouring iterations' elements."""
        self.sizes["k"] = self.long() + 6
        self.sizes["m"] = self.rng.randint(1, 50)
        by_rows = {array: self.chance(0.7) for array in ("a", "b", "out")}

        def cell(array, place):
            if by_rows[array]:
                return self.at(array, "row", f"({place})", "k", "m * k")
            return self.at(array, f"({place})", "row", "m", "m * k")

        def scan(counter):
            at, sign = self.pick((counter, "+"), (counter, "+"), (f"k - 1 - {counter}", "-"))
            source, target = self.pick("a", "a", "b", "out"), self.pick("out", "out", "b")
            own, term = cell(target, at), cell(source, at)
            near = [cell(target, f"{at} {sign} {lag}") for lag in (-1, -1, -2, -3, 1, 2)]
            body = self.pick(
                f"{own} = {self.pick(*near)} / 2 + {term};",
                f"{own} = ({self.pick(*near)} + {self.pick(*near)}) / 3 + {term};",
                f"level = level / 2 + {term}; {own} = level;",
                f"{own} += level;",
                f"{own} = level; level += {own} / 8; {own} -= 1;",
                f"level += {term};",
                f"{own} = 1; if ({term} > 3) {own} = {self.pick(*near)};",
                f"if ({term} > 3) {own} = level;",
                f"if ({term} > 3) continue; {own} = level;",
                f"{own} = {cell(target, 0)} + {term};",
                f"{own} = 2; {self.pick(*near)} = {term};",
                f"{self.vector('w', 'row', 'm')} += {term}; {own} = w[row] / 64;",
            )
            return (
                self.loop(counter, "k - 2", body, 3)
                if sign == "+"
                else self.loop(counter, "k - 3", body, 3)
            )

        parts = [f"{self.t} level = {self.pick(1, cell('a', 0))};"]
        for counter in ("i", "j", "l")[: self.pick(1, 1, 2, 3)]:
            parts += [
                scan(counter),
                self.pick(
                    "",
                    "",
                    f"level = {cell('out', 'k - 5')};",
                    f"{cell('out', 5)} = level;",
                    f"{self.t} after_{counter} = level + 1; level = after_{counter};",
                ),
            ]
        return 1, "\n".join([*parts, f"{cell('b', 0)} = level;"])

    def steps(self):
        """For a host loop. Some steps need what another thread wrote in an earlier one."""
        self.has_steps, self.steps_pointers = True, self.chance(0.3)
        self.sizes["k"] = self.rng.randint(0, 9)
        axes = self.pick(1, 2)
        self.sizes["n"] = self.size() if axes == 2 else 1
        place = "row * n + col" if axes == 2 else "row"

        def cell(array, lag=0, where=place):
            return self.at(
                array, f"(slice + {2 + lag})", f"({where})", "(m * n)", "m * n * (k + 5)"
            )

        own, term = cell("out"), cell("a", self.pick(0, -1))
        return axes, self.pick(
            f"{own} = {term} + {cell('a', 1)};",
            f"{own} += {term} * slice;",
            f"{own} = {cell('out', self.pick(-1, -1, -2, 1))} / 2 + {term};",
            f"if (slice > 1) {own} = {cell('out', -1)} + {term};",
            f"if ({term} > 4) return;\n{own} = {cell('out', -1)} + 1;",
            f"{self.vector('b', place, 'm * n * (k + 5)')} = b[{place}] / 2 + {term};",
            f"{self.vector('b', place, 'm * n * (k + 5)')} = {term};",
            f"if (row > 0) {own} = {cell('out', -1, place + ' - 1')} + 1;",
            f"{own} = {cell('out', -1, 'm * n - 1 - (' + place + ')')} + 1;",
        )

    def host_loop(self, launch):
        header = self.pick(
            "int step = 0; step < k; ++step",
            "unsigned step = 1; step <= k; step++",
            "long step = k - 1; step >= 0; --step",
            "int step = k; 0 < step; step -= 1",
        )
        return f"for ({header}) {{\n{launch}\n{self.pick('', 'cudaDeviceSynchronize();')}\n}}"

    def stencil(self):
        self.sizes |= {"m": self.rng.randint(30, 110), "n": self.rng.randint(60, 200)}
        self.index = self.pick("int", "int", "long")
        self.triangles = False
        radius = self.pick("RADIUS", "1", "k")
        self.sizes["k"] = self.pick(1, 2)
        sign = self.pick("+", "+", "-")
        first = f"int y = row {sign} dy; int x = col {sign} dx;\n"
        border = self.pick("clamp", "ifs", "helper", "wrap", "zero", "skip", "interior", "centre")
        first += {
            "clamp": "y = min(max(y, 0), m - 1); x = min(max(x, 0), n - 1);",
            "ifs": "if (y < 0) y = -y; if (y >= m) y = m - 1; "
            "if (x < 0) x = 0; else if (x >= n) x = n - 1;",
            "helper": "y = clampTo(y, m); x = clampTo(x, n);",
            "wrap": "y = (y + m) % m; x = (x + n) % n;",
            "skip": "if (y < 0 || y >= m || x < 0 || x >= n) continue;",
            "centre": "if (dx == 0 && dy == 0) continue;",
        }.get(border, "")
        self.margin = 2 if border in ("interior", "centre") else 0
        tap = self.at("a", "y", "x", "n", "m * n")
        if border == "zero":
            tap = f"(x >= 0 && x < n && y >= 0 && y < m ? {tap} : {self.t}(1))"
        term = self.pick(tap, f"{tap} * {self.vector('w', '(dy + 2) * 5 + dx + 2', '25')}")

        def window(total):
            across = self.pick(radius, radius, 0)
            inner = f"for (int dx = -{across}; dx <= {across}; ++dx) {{\n{first}\n"
            inner += f"{self.update(total, term)}\n}}"
            return f"for (int dy = -{radius}; dy <= {radius}; ++dy)\n{inner}"

        return 2, self.accumulate(self.at("out", "row", "col", "n", "m * n"), window)

    def atomics(self):
        self.sizes["m"] = self.rng.randint(0, 6000)
        value = self.vector("a", "row", "m")
        self.buffers["out"] = "6000"
        operations = ["Add", "Add"] + ["Max", "Min", "Xor", "Or", "And", "Sub"] * (
            self.type in ("int", "unsigned")
        )
        address = self.pick(
            "out", "&out[3]", f"&out[int({value})]", f"out + int({value}) * 900", "&out[row % 32]"
        )
        # The sums of fractions would depend on the order of the threads.
        operand = self.pick(f"{self.t}(int({value}))", f"{self.t}(1)", f"{self.t}(row % 5)")
        atomic = f"atomic{self.pick(*operations)}({address}, {operand});"
        self.top.append("// whole")
        return 1, self.pick(
            atomic,
            f"if ({value} > 2) {atomic}",
            f"if ({value} > 99) {atomic}",
            f"{self.vector('b', 'row', 'm')} = 1; {atomic}",
        )

    def elementwise(self):
        self.sizes["m"] = self.rng.randint(0, 3000)
        a, out = self.converted(self.vector("a", "row", "m")), self.vector("out", "row", "m")
        self.in_place = self.chance(0.15)
        return 1, self.pick(
            f"{out} = 2 * {a} + {out};",
            f"const {self.t} v = {a};\nif (v > 3) {out} = v; else {out} = row;",
            f"if ({a} > 3) {out} = 0;",
            f"{out} = {a};\n{self.vector('b', 'row', 'm')} = {a} + "
            f"{self.vector('w', 'row % 7', '7')};",
            f"if ({a} < 2) return;\n{out} += 1;",
        )

    def coordinate(self, axis):
        return self.pick(
            f"blockIdx.{axis} * blockDim.{axis} + threadIdx.{axis}",
            f"threadIdx.{axis} + blockDim.{axis} * blockIdx.{axis}",
        )

    def around(self, axes, body):
        """The kernel's body with its indexes and guards, and the launch's shape."""
        names = [("row", "m"), ("col", "n")][:axes]
        self.rng.shuffle(names)
        tests = [f"{name} < {size} - {self.margin}".replace(" - 0", "") for name, size in names]
        tests += [f"{name} >= {self.margin}" for name, _ in names if self.margin]
        if axes == 2 and self.triangles and self.chance(0.15):
            tests.append(self.pick("col <= row", "col < row", "row + 3 < col", "row != col"))
        if self.chance(0.1):
            tests.append(self.pick("row > 2", "row % 3 != 1", "k > 0"))
        block = (
            [self.pick(32, 16, 8, 5), self.pick(8, 4, 3)]
            if axes == 2
            else [self.pick(256, 64, 50, 1)]
        )
        short = self.pick(0, 0, 0, 0, 1)  # A grid that covers only a part.
        grid = [
            f"({size} + {threads - 1}) / {threads} - ({size} > {threads} ? {short} : 0)"
            for (_, size), threads in zip(names, block, strict=False)
        ]
        lines = [
            f"const {self.index} {name} = {self.coordinate(axis)};"
            for (name, _), axis in zip(names, "xy", strict=False)
        ]
        style = self.pick("plain", "plain", "plain", "flat", "stride", "apart", "pitch", "outer")
        (fast, fast_size), (slow, slow_size) = names[0], names[-1]
        closing = ""
        if style == "flat" and axes == 2:
            rest = self.pick(f"id % {fast_size}", f"id - {slow} * {fast_size}")
            lines = [f"const {self.index} id = {self.coordinate('x')};", "if (id >= m * n) return;"]
            lines += [f"const {self.index} {slow} = id / {fast_size}, {fast} = {rest};"]
            block, grid = [64], [f"(m * n + 63) / 64 - (m * n > 64 ? {short} : 0)"]
        elif style == "stride":
            first = f"{self.index} {fast} = {self.coordinate('x')};"
            step = f"{fast} += blockDim.x * gridDim.x"
            opening, closing = self.pick(
                (f"for ({first} {fast} < {fast_size}; {step}) {{", "}"),
                (f"{first}\nwhile ({fast} < {fast_size}) {{", f"{step};\n}}"),
            )
            lines, grid[0] = [*lines[1:], opening], "3"
        elif style == "apart" and axes == 2:
            lines = [f"{self.index} {slow} = blockIdx.x;", f"{self.index} {fast} = threadIdx.x;"]
            block, grid = [fast_size], [slow_size]
        elif style == "pitch":
            lines[0] = (
                f"const int t = threadIdx.x; {self.index} {fast}; "
                f"{fast} = blockIdx.x * {block[0]} + t;"
            )
        elif style == "outer" and axes == 2:
            begin = self.pick("0", "0", fast, f"{fast} + 1")
            lines = [
                lines[0],
                f"if ({fast} >= {fast_size}) return;",
                f"for ({self.index} {slow} = {begin}; {slow} < {slow_size}; ++{slow}) {{",
            ]
            tests = [
                test
                for test in tests
                if test not in (f"{fast} < {fast_size}", f"{slow} < {slow_size}")
            ]
            block, grid, closing = block[:1], grid[:1], "}"
        if not tests:
            guarded = body
        elif (
            parts := re.fullmatch(r"(\w+ sum = \d;)\n(.*})\n(.*sum.*)", body, re.S)
        ) and self.chance(0.3):
            guard = f"if ({' && '.join(tests)})"
            guarded = f"{parts[1]}\n{guard} {{\n{parts[2]}\n}}\n{guard} {{\n{parts[3]}\n}}"
        elif closing or self.chance(0.5):
            guarded = f"if ({' && '.join(tests)}) {{\n{body}\n}}"
        else:
            guarded = "".join(f"if (!({test})) return;\n" for test in tests) + body
        shape = f"dim3({', '.join(grid)}), dim3({', '.join(map(str, block))})"
        return "\n".join([*dict.fromkeys(self.top), *lines, guarded, closing]), shape

    def text(self, family):
        code, shape = self.around(*getattr(self, family)())
        arrays = sorted(self.buffers)
        parameters = ", ".join([f"{self.t} *{array}" for array in arrays] + ["int m, int n, int k"])
        parameters += ", int slice" * self.has_steps
        header = ("template <class T> " if self.t == "T" else "") + self.pick("static ", "")
        shift = self.pick(0, 0, 0, 1)  # Off the alignment that vectors need.
        wrap = self.pick("{}", "{}", "hidden({})").format
        host = [f"const int {name} = {size};" for name, size in self.sizes.items()]
        for array in arrays:
            count = f"({self.buffers[array]}) + {shift}"
            host.append(
                f"{self.type} *{array}; cudaMalloc(&{array}, ({count}) * sizeof *{array}); "
                f"fill({array}, {count});"
            )
        if "// whole" in self.top:
            host.append(
                "cudaMemset(out, 0, 24 * sizeof *out);"
                if self.type in ("int", "unsigned")
                else "cudaMemset(out, 0, 6000 * sizeof *out);"
            )
        passed = [
            wrap(f"{'out' if self.in_place and array == 'a' else array} + {shift}")
            for array in arrays
        ]
        if self.has_steps:
            host += [
                f"auto *{array}0 = {each};" for array, each in zip(arrays, passed, strict=True)
            ]
            offsets = [" + step * m * n", " + (k - step) * (m * n)", " + step", ""]
            passed = [f"{array}0{self.pick(*offsets) * self.steps_pointers}" for array in arrays]
        passed.append("m, n, k")
        if self.has_steps:
            passed.append("0" if self.steps_pointers else self.pick("step", "step", "k - step"))
        shape += f", {self.launch_bytes}" if self.launch_bytes else self.pick("", "", ", 0, 0")
        scope = f"{self.namespace}::" if self.namespace else ""
        launch = f"{scope}{self.name}<<<{shape}>>>({', '.join(passed)});"
        host.append(self.host_loop(launch) if self.has_steps else launch)
        body = "\n".join(host)
        kernel = self.kernel(header, parameters, code)
        if self.namespace:
            own = "template <class T> __device__ T scaled(T v) { return v + 1; }"
            kernel = f"namespace {self.namespace} {{\n{own}\n{kernel}}}\n"
        return f'{kernel}static void run_{self.name}() {{\n{body}\nreport("{self.name}");\n}}\n'

    def kernel(self, header, parameters, code):
        return f"{header}__global__ void {self.name}({parameters}) {{\n{code}\n}}\n"
