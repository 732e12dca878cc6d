"""Random kernels that reach their data by helpers, references, steps, pitches and digits."""

import re

from cases import Case


class IndirectCase(Case):
    def __init__(self, rng, name):
        super().__init__(rng, name)
        self.is_indirect = self.chance(0.3)
        self.shape = None

    def at(self, array, row, column, pitch, size):
        plain = super().at(array, row, column, pitch, size)
        if not self.is_indirect:
            return plain
        return self.pick(
            plain,
            f"cellOf({array}, {row}, {column}, {pitch})",
            f"valueOf({array}, {row}, {column}, {pitch})" if array == "a" else plain,
            f"(({self.t} *)((char *){array} + {row} * {pitch} * sizeof *{array}))[{column}]",
        )

    def accumulate(self, target, loop):
        if not self.is_indirect or self.chance(0.5):
            return super().accumulate(target, loop)
        if self.chance(0.5):
            return f"{self.t} &own = {target};\n{super().accumulate('own', loop)}"
        return f"{self.t} sum = 0;\n{loop('sum')}\nput({target}, sum, row);"

    def kernel(self, header, parameters, code):
        if not self.is_indirect or self.chance(0.7):
            return super().kernel(header, parameters, code)
        arguments = ", ".join(re.findall(r"(\w+)(?:,|$)", parameters))
        helper = f"{header}__device__ void {self.name}_work({parameters}) {{\n{code}\n}}\n"
        return helper + super().kernel(header, parameters, f"{self.name}_work({arguments});")

    def walker(self, name, array, first, stride):
        """The declaration, the element and the step of something that moves through an array."""
        moves = [f"{name} += {stride}", f"{name} = {name} + {stride}"]
        step = self.pick(*moves, *[f"++{name}", f"{name}++"] * (stride == 1))
        if self.chance(0.6):
            declared, element = f"const {self.t} *{name} = {array} + {first}", f"(*{name})"
        else:
            declared, element = f"{self.index} {name} = {first}", f"{array}[{name}]"
        if stride == 1 and self.chance(0.3):
            element, step = element.replace(name, name + "++"), ""
        return declared + ";", element, step

    def walks(self):
        """Loops that move pointers or indexes along, count down, or only seem to be steady."""
        axes = self.pick(1, 2, 2)
        self.sizes["k"] = (
            self.long() if axes == 1 else self.pick(self.size(), self.rng.randint(0, 9))
        )
        self.buffers |= {"a": "m * (k + 2)", "b": "n * (k + 2)"}
        walkers = [
            self.walker("left", "a", *self.pick(("row * (k + 2)", 1), ("row", "m"))),
            self.walker("right", "b", *(("col", "n") if axes == 2 else ("0", 1))),
        ]
        header, before, after = [], [], []
        for _, _, step in walkers:
            place = self.pick(header, header, before, after, after, after)
            if step and place is not header and self.chance(0.1):
                step = f"if (sum > 5) {step}"
            place += [step] * bool(step)
        first, test, count = self.pick(
            ("0", "i < k", "++i"),
            ("1", "i <= k", "i += 1"),
            ("k", "i > 0", "--i"),
            ("k", "i >= 1", "i -= 1"),
        )
        term = f"{walkers[0][1]} * {walkers[1][1]}" + self.pick("", "", " + (i & 1)")
        update = self.update("sum", "item")
        body = [*before, f"const {self.t} item = {term}; {update}", *after]
        if "continue" not in update and self.chance(0.25):
            steps = ";\n".join([*body, *header, count])
            loop = f"{self.index} i = {first};\nwhile ({test}) {{\n{steps};\n}}"
        else:
            steps = ", ".join([count, *header])
            loop = f"for ({self.index} i = {first}; {test}; {steps}) {{\n{';'.join(body)};\n}}"
        out = (
            self.matrix("out", "row", "m", "col", "n")
            if axes == 2
            else self.vector("out", "row", "m")
        )
        last = self.pick("", "", f" + {walkers[0][1]}")
        lines = [declared for declared, _, _ in walkers]
        return axes, "\n".join([*lines, f"{self.t} sum = 0;", loop, f"{out} = sum{last};"])

    def digits(self):
        """One index that the kernel takes apart into three or four."""
        self.sizes |= {
            "m": self.rng.randint(1, 40),
            "n": self.rng.randint(14, 40),
            "k": self.rng.randint(14, 24),
        }
        radices = {"col": "n", "row": "k", "layer": self.pick("3", "RADIUS"), "batch": "2"}
        names = [*self.rng.sample(["col", "row"], 2), "layer", "batch"][: self.pick(3, 4)]

        def weight(digits):
            return "(" + " * ".join(["1", *(radices[name] for name in digits)]) + ")"

        def place(digits):
            return " + ".join(f"{name} * {weight(digits[:at])}" for at, name in enumerate(digits))

        lines, peels = [], self.chance(0.4)
        for at, name in enumerate(names):
            modulo = f" % {radices[name]}" * (name != names[-1] or self.chance(0.2))
            value = self.pick(
                f"id / {weight(names[:at])}{modulo}",
                f"id % {weight(names[: at + 1])} / {weight(names[:at])}",
                "".join(["id", *(f" / {radices[each]}" for each in names[:at]), modulo]),
            ).replace(" / (1)", "")
            lines.append(f"const {self.index} {name} = {'rest' + modulo if peels else value};")
            lines += [f"rest /= {radices[name]};"] * peels
        lines = [f"{self.index} rest = id;"] * peels + (
            lines if peels else self.rng.sample(lines, len(lines))
        )
        total = weight(names)
        self.buffers |= dict.fromkeys(["a", "b", "out"], f"{total} * (m + 1)")
        other = place(self.rng.sample(names, len(names)))
        left, right = (place([name for name in names if name != gone]) for gone in ("col", "row"))
        body = self.pick(
            f"out[{other}] = a[id];",
            f"out[id] = a[{other}] + layer;",
            self.accumulate(
                "out[id]",
                lambda sum_: self.loop(
                    "i", "m", self.update(sum_, f"a[({left}) * m + i] * b[({right}) * m + i]")
                ),
            ),
        )
        end = total + self.pick("", "", "", " - 5", " - n * k")
        first = f"{self.index} id = {self.coordinate('x')};"
        opening, grid = self.pick(
            (f"{first}\nif (id < {end}) {{", f"({total} + 63) / 64 - {self.pick(0, 0, 0, 2)}"),
            (f"for ({first} id < {end}; id += blockDim.x * gridDim.x) {{", "5"),
        )
        self.shape = f"{grid}, 64"
        return 0, "\n".join([*dict.fromkeys(self.top), opening, *lines, body, "}"])

    def nests(self):
        """A product or a row's sum whose loop is written as two or three."""
        axes = self.pick(1, 2, 2)
        self.sizes["k"] = self.pick(*[self.rng.randint(0, 9 if axes == 2 else 40)] * 9, -2)
        levels = [("p", "k"), ("q", self.pick("3", "k / 2", "RADIUS")), ("r", "2")][
            : self.pick(2, 3)
        ]
        self.rng.shuffle(levels)
        whole = "0"
        for counter, end in levels:
            whole = f"({whole} * ({end}) + {counter})"
        length = "(k * k * 3 + 9)"
        a = self.matrix("a", "row", "m", self.pick(whole, whole, "(p + 2 * q)"), length)
        b = self.matrix("b", whole, length, "col", "n") if axes == 2 else "(p + 1)"
        out = (
            self.matrix("out", "row", "m", "col", "n")
            if axes == 2
            else self.vector("out", "row", "m")
        )
        headers = "".join(
            f"for (int {each} = 0; {each} < {end}; ++{each})\n" for each, end in levels
        )
        return axes, self.accumulate(
            out, lambda total: f"{headers}{{ {self.update(total, f'{a} * {b}')} }}"
        )

    def tiles(self):
        """A block with fewer rows than its tile, which it walks down."""
        height, step = self.pick((8, "8"), (8, "blockDim.y"), (4, "8"), (32, "32"), (16, "16"))
        row = self.pick(*["(top + j)"] * 5, "(top + j + j / 16 * 64)")
        source, target = (
            self.at("a", "col", row, "m", "m * n"),
            self.at("out", row, "col", "n", "m * n"),
        )
        value = source + self.pick("", "", f" + {row}", " + (top + j) % 3", " + j", " + top")
        early = self.pick("", "", "if (col >= n) return;", "if (top >= m - 20) return;")
        if "64" in row:
            self.sizes["m"] = self.rng.randint(17, 64)
        self.shape = f"dim3((n + 31) / 32, (m + 31) / 32), dim3(32, {height})"
        return 0, (
            f"{self.index} col = blockIdx.x * 32 + threadIdx.x, "
            "top = blockIdx.y * 32 + threadIdx.y;\n"
            f"{early}\nfor (int j = 0; j < 32; j += {step})\n"
            f"if (col < n && {row} < m) {target} = {value};"
        )

    def around(self, axes, body):
        return (body, self.shape) if self.shape else super().around(axes, body)
