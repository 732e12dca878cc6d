#include "IR/Dump.h"
#include "IR/Query.h"
#include "Transform/Arguments.h"
#include "Transform/Expressions.h"
#include "rewriters/Copy/Specialisation.h"

#include <llvm/ADT/APFloat.h>

#include <charconv>
#include <cmath>

namespace cuperf::ir {
namespace {

/// As the user would write them, by name.
using Values = std::map<std::string, std::string>;

template <class Real> std::string textOf(Real value) {
  char text[32];
  return {text, std::to_chars(text, text + sizeof text, value).ptr};
}

/// Empty where the launch does not tell.
std::string valueIn(const RecordedLaunch &launch, const ScalarArgument &argument) {
  const Node &node = *argument.node;
  if (node.is(Kind::Coordinate)) {
    const int64_t size =
        (builtinOf(node) == ir::Builtin::BlockDim ? launch.block : launch.grid)[axisOf(node)];
    return size > 0 ? concat(size) : "";
  }
  int64_t bits = 0;
  if (argument.parameter >= launch.arguments.size() || argument.offset < 0 ||
      node.type->bytes > 8 ||
      argument.offset + node.type->bytes > std::ssize(launch.arguments[argument.parameter]))
    return "";
  std::memcpy(&bits, launch.arguments[argument.parameter].data() + argument.offset,
              node.type->bytes);
  return node.type->isInteger()  ? concat(wrapped(bits, node.type))
         : node.type->bytes == 4 ? textOf(std::bit_cast<float>(static_cast<int32_t>(bits)))
                                 : textOf(std::bit_cast<double>(bits));
}

/// What all recorded launches of all instantiations agree on.
Values recordedValues(const RewriteContext &context) {
  Values values;
  for (const RewriteContext &instance : context.instantiations())
    if (const auto launches = instance.recordedLaunches(); !launches.empty())
      for (const auto &[name, argument] : argumentsWorthKnowing(instance.lowered()))
        for (const RecordedLaunch *launch : launches) {
          const std::string value = valueIn(*launch, argument);
          if (std::string &known = values.try_emplace(name, value).first->second;
              known != value && (!launch->arguments.empty() || !value.empty()))
            known.clear();
        }
  return values;
}

/// Null unless `==` tells that number of the type from all others: 0 does not, for -0.
Ref numberOf(const std::string &text, const Type &type) {
  if (type->isInteger()) {
    const auto value = parseInteger(text);
    const bool fits = value && wrapped(*value, type) == *value && (type->isSigned || *value >= 0);
    return fits ? constant(*value, type) : nullptr;
  }
  const double value = parseReal(text).value_or(0);
  if (!std::isnormal(static_cast<float>(value)))
    return nullptr;
  const bool isSingle = type->spelling == "float";
  const llvm::APFloat size = isSingle ? llvm::APFloat(static_cast<float>(std::abs(value)))
                                      : llvm::APFloat(std::abs(value));
  std::string name = isSingle ? textOf(size.convertToFloat()) : textOf(size.convertToDouble());
  name += name.find_first_of(".e") == std::string::npos ? ".0" : "";
  llvm::SmallString<32> digits;
  size.toString(digits, 0, 0, false);
  const Ref literal = make({.kind = Kind::Literal,
                            .type = isSingle ? floatType() : doubleType(),
                            .name = concat(name, isSingle ? "f" : ""),
                            .identity = concat(digits.c_str(), isSingle ? "f" : "")});
  const Ref number = value < 0 ? unary("-", literal) : literal;
  // A cast, so that all instantiations share the text.
  return isSingle || type->spelling == "double"
             ? number
             : make({.kind = Kind::Convert, .type = withConst(type, false), .operands = {number}});
}

class Specialiser {
public:
  Specialiser(Specialisation &copy, SpecialisedKernel &kernel, bool isAlone)
      : copy_(copy), launch_(copy.launch), kernel_(kernel), isAlone_(isAlone) {}

  std::string run(const RewriteContext &own) {
    if (copy_.isFused())
      launch_.mismatch("the arguments are those of several kernels");
    const auto arguments = argumentsWorthKnowing(copy_.original);
    const bool isGiven = llvm::any_of(
        arguments, [&](const auto &each) { return own.givenArguments().contains(each.first); });
    const Values values = isGiven ? own.givenArguments() : recordedValues(own);
    if (values.empty())
      launch_.mismatch("no value is known for any argument that is a loop bound, a divisor or a "
                       "branch condition; "
                       "give --capture DIR, or --param specialise.NAME=VALUE");
    // Validation could not reach the general kernel behind each of those.
    if (kernel_.variants.back().condition)
      launch_.mismatch("the kernel is specialised already");
    if (!isAlone_)
      isKnown_ = newVariable("kKnown", withConst(intType()), Storage::Template);
    Ref body = kernel_.body;
    Strings settings;
    for (const auto &[name, argument] : arguments) {
      const auto value = values.find(name);
      const Ref number =
          value == values.end() ? nullptr : numberOf(value->second, argument.node->type);
      if (const Ref changed = number ? withValue(body, name, argument.node, number) : nullptr) {
        body = changed;
        settings.push_back(concat(name, "=", value->second));
      }
    }
    if (settings.empty())
      launch_.mismatch("no argument that is a loop bound, a divisor or a branch condition has a "
                       "single usable value");
    kernel_.body = withPrologue(body, prologue_);
    isAlone_ ? requireValues() : addVariants();
    for (const std::string &setting : settings)
      copy_.attempt.options.push_back(concat("--param=", kSpecialise, ".", setting));
    return "specialise on " + join(settings, ", ");
  }

private:
  /// Null where the new kernel has no use for it.
  Ref withValue(const Ref &body, const std::string &name, const Ref &node, const Ref &number) {
    const Type type = withConst(node->type, false);
    if (node->is(Kind::Variable)) {
      if (!uses(body, node->variable))
        return nullptr;
      // Not const, or the compiler would warn of tests and divisions that the value decides.
      Variable local = *withType(node->variable, type);
      local.storage = Storage::Local;
      const Var own = std::make_shared<const Variable>(std::move(local));
      const Var given = newVariable(nameAfter(name, "given"), type, Storage::Launch);
      if (!isAlone_)
        launch_.statements.push_back(declare(given, node->variable));
      define(own, number, given, node->variable);
      return rename(body, {{node->variable, own}});
    }
    const bool isSize = node->is(Kind::Coordinate);
    if (isSize && (builtinOf(*node) == ir::Builtin::BlockDim ? !kernel_.keepsBlock : !isAlone_))
      return nullptr;
    const Refs places = findOpen(body, [&](const Ref &each) {
      return isSize ? each->is(Kind::Coordinate) && each->value == node->value
                    : each->is(Kind::Load) && holderOf(each->operand(0)) == holderOf(node) &&
                          isSameCode(each->operand(0), node);
    });
    if (places.empty())
      return nullptr;
    std::string word = isSize ? name.substr(0, name.find('.')) + "XYZ"[axisOf(*node)]
                              : name.substr(name.rfind('.') + 1);
    std::erase_if(word, [](char letter) { return !isIdentifierChar(letter); });
    const Var own = newVariable(isSize ? word : nameAfter(word, "value"), type);
    define(own, number, node, isSize ? launch_.sizeOf(builtinOf(*node), axisOf(*node)) : node);
    return replaceNested(body, places, [&](const Ref &, const Ref &) { return valueOf(own); });
  }

  void define(const Var &variable, const Ref &number, const Ref &inKernel, const Ref &onHost) {
    if (tests_.empty())
      prologue_.comment(
          "The launcher has checked these values, so they are compile-time constants here.");
    prologue_.add(declare(variable, isAlone_ ? number : select(isKnown_, number, inKernel)));
    tests_.push_back(!number->type->isBool() ? equal(onHost, number)
                     : number->value         ? valueOf(onHost)
                                             : negated(valueOf(onHost)));
  }

  void requireValues() {
    for (const Ref &test : tests_)
      launch_.require(test);
  }

  /// Other values keep what the rest of the rewrite gains.
  void addVariants() {
    const Var parameter = kernel_.addTemplateParameter(isKnown_->name, 1);
    kernel_.body = rename(kernel_.body, {{isKnown_, parameter}});
    const Ref test = launch_.compute("isKnown", allOf(tests_));
    const bool weighs =
        llvm::any_of(kernel_.variants, [](const Variant &each) { return each.paysWhere; });
    std::vector<Variant> variants;
    for (Variant general : kernel_.variants) {
      Variant known = general;
      known.templateArguments.emplace_back(1);
      general.templateArguments.emplace_back(0);
      known.condition = allOf({test, general.condition});
      // So that validation forces the general kernel too.
      if (!weighs && variants.empty())
        known.paysWhere = test;
      variants.insert(variants.end(), {known, general});
    }
    kernel_.variants = variants;
  }

  Specialisation &copy_;
  ir::Launch &launch_;
  SpecialisedKernel &kernel_;
  const bool isAlone_;
  Var isKnown_;
  Code prologue_;
  Refs tests_;
};

std::string refine(Specialisation &copy, const RewriteContext &own, SpecialisedKernel &kernel) {
  return Specialiser(copy, kernel, !copy.context.rewriter().isMapping()).run(own);
}

void run(RewriteContext &context) {
  refineAlone(context, "specialised", "Known arguments let the compiler unroll and simplify.");
}

const Registered<Rewriter> rewriter{{
    kSpecialise,
    "",
    "Compiles a kernel for the argument values that a program always passes, behind a run-time "
    "check.",
    R"(The compiler can then unroll loops, replace divisions with multiplications, and drop unused
modes. It applies to parameters, their members, `blockDim` and `gridDim`, where they are a loop
bound, a stride in a loop, a divisor or a branch condition. A float qualifies as a divisor, in
`pow`, and in a division or slow function of arguments alone.

Give the values with `--param specialise.NAME=VALUE`, as in `specialise.n=4096` or
`specialise.shape.width=64`. `--only specialise --capture DIR` takes those on which all launches
of a [capture](../capture.md) agree, and [`optimize`](../optimize.md) takes them from its own
run. A launch with other values runs the original or, [in combination with another
rewrite](../rewrites.md#combining-rewrites), that rewrite's kernel.)",
    R"(// cuda-rewrite --only specialise --param specialise.width=640 --param specialise.taps=9
static __global__ void smooth(const float *in, float *out, int width, int taps) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int tap = 0; tap < taps; ++tap)
    sum += in[i / width * width + (i + tap) % width];
  out[i] = sum;
}

void run(const float *in, float *out, int width, int taps) {
  smooth<<<width, 256>>>(in, out, width, taps);
})",
    53,
    nullptr,
    run,
    {},
    nullptr,
    Rewriter::AddsKernel,
    refine,
}};

} // namespace
} // namespace cuperf::ir
