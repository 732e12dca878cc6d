#include "Core/MathFunctions.h"

namespace cuperf {

std::string_view slowMathFunction(std::string_view name) {
  if (name.starts_with("std::"))
    name.remove_prefix(name.find("::") + 2);
  name = name.substr(0, name.find('<'));
  for (const std::string_view known :
       {"acos",  "acosh", "asin",  "asinh",  "atan", "atan2", "atanh", "cbrt",
        "cos",   "cosh",  "cospi", "erf",    "erfc", "exp",   "exp10", "exp2",
        "expm1", "fmod",  "hypot", "lgamma", "log",  "log10", "log1p", "log2",
        "pow",   "sin",   "sinh",  "sinpi",  "sqrt", "tan",   "tanh",  "tgamma"})
    if (name == known || (name.ends_with('f') && name.substr(0, name.size() - 1) == known))
      return known;
  return {};
}

} // namespace cuperf
