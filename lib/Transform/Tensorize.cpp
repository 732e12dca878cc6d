#include "Transform/Tensorize.h"

#include "Core/GeneratedCode.h"
#include "IR/Build.h"
#include "IR/Dump.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"
#include "Transform/Dependence.h"
#include "Transform/Simplify.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

constexpr int64_t kCopyBytes = 16;
/// Sums of so many products of bytes fit in 32 bits.
constexpr int64_t kLongestByteSum = 1 << 15;
/// Below this, most of a tile is padding.
constexpr int kSmallestSide = 16;
/// A wide tile pays once there is one for most SMs of a large GPU.
constexpr int kEnoughBlocks = 100;

/// As the header's `Tile` has it.
struct Tile {
  int width;
  bool isTall = false;

  /// It has warps that only load, and each block takes several.
  bool isWidest() const { return width > 128; }
  int shortSide() const { return std::min(width, 128); }
  int rows() const { return isTall ? width : shortSide(); }
  int columns() const { return isTall ? shortSide() : width; }
  int threads() const { return 2 * shortSide() + (isWidest() ? 128 : 0); }
  /// The stages and their alignment; and for the widest, sums on their way out, maps and barriers.
  int sharedBytes() const {
    const int stage = (rows() + columns()) * 128;
    return 1024 + (isWidest() ? 4 * stage + 32768 + 512 : 3 * stage);
  }
};

std::string inHeader(std::string_view name) {
  return concat("::", kGeneratedNamespace, "::", name);
}

bool mayTrap(const Ref &node) {
  return node->source && node->is(Kind::Binary) && isOneOf(node->name, {"/", "%", "<<", ">>"}) &&
         constantOf(node->operand(1)).value_or(0) <= 0;
}

/// A call of one of the header's device functions.
Ref callOfHeader(const std::string &name, const std::string &templateArguments, const Type &result,
                 Refs arguments) {
  const std::string identity = concat(kGeneratedNamespace, "::", name);
  return make({.kind = Kind::Opaque,
               .type = result,
               .name = identity + templateArguments,
               .operands = std::move(arguments),
               .identity = identity,
               .effects = kTiedToThread | kTiedToBlock | kBlockBarrier | kWarpCollective |
                          kReadsAnything | kWritesAnything | kHasShared});
}

} // namespace

Tensorize::Tensorize(Nest &nest, const Contraction &sum) : nest_(nest), sum_(sum) {
  const auto [least, most] = std::minmax(sum.factors[0].precision, sum.factors[1].precision);
  // Bytes fit either 16-bit format, and both of those fit TF32.
  format_ = least == Precision::Half && most == Precision::Bfloat16 ? Precision::Float : most;
  Launch &launch = nest.launch;
  if (nest.head || nest.triangle)
    launch.mismatch("the outputs do not form a rectangle");
  for (const Axis &axis : nest.axes)
    launch.require(axis.size() - 1);
  for (const Factor &factor : sum.factors) {
    launch.require(kLargestIndex - sizeOf(factor.axes));
    launch.prefer(sizeOf(factor.axes) - kSmallestSide);
  }
  launch.require((int64_t{1} << 36) - sizeOf(sum.factors[0].axes) * sizeOf(sum.factors[1].axes));
  launch.require(kMaxGridHeight - sizeOf(sum.batch));
  const Type &type = sum.sum->type;
  if (format_ <= Precision::Int8 && (type->isFloat() || type->bytes > 4 || !sum.scales.empty()))
    launch.require(kLongestByteSum - (sum.loop->end - sum.loop->begin), sum.loop->node,
                   "the sum may not fit in 32 bits");
  if (type->isFloat())
    launch.reorder(regrouping(sum.update));
  for (const size_t side : {0, 1})
    requireReadable(sum.factors[side], sum.factors[1 - side]);
}

Ref Tensorize::roundedOperand() const {
  const auto rounded = std::ranges::find(sum_.factors, Precision::Float, &Factor::precision);
  return rounded == sum_.factors.end() ? nullptr : rounded->value;
}

Polynomial Tensorize::sizeOf(const std::vector<size_t> &axes) const {
  Polynomial size = 1;
  for (const size_t axis : axes)
    size = size * nest_.axes[axis].size();
  return size;
}

Positions Tensorize::positionsOf(const std::vector<size_t> &axes, Ref index) const {
  Positions positions;
  for (const size_t axis : axes) {
    const Ref size = nest_.inKernel(nest_.axes[axis].size());
    positions.emplace_back(nest_.axes[axis].variable,
                           nest_.inKernel(nest_.axes[axis].begin) +
                               (axis == axes.back() ? index : index % size));
    index = index / size;
  }
  return positions;
}

/// Whether it is an element in memory that has the format already.
bool Tensorize::isElement(const Factor &factor) const {
  const MemoryAccess *access = factor.access;
  const int64_t bytes = format_ <= Precision::Int8 ? 1 : format_ == Precision::Float ? 4 : 2;
  return access && access->node == factor.value && access->isDirect() &&
         access->type->bytes == bytes && !access->place()->isBitField &&
         !access->place()->is(Kind::Select) && !access->type->spelling.empty();
}

bool Tensorize::isInGlobalMemory(const Factor &factor) const {
  const auto &buffer = factor.access->buffer;
  return buffer && nest_.algebra[*buffer].isOnHost &&
         nest_.algebra[*buffer].variable->storage != Storage::Constant;
}

/// Whether it is a guarded element whose address can be computed also where a guard fails.
bool Tensorize::isAlwaysAddressable(const Factor &factor) const {
  return !factor.guards.empty() && isElement(factor) && isInGlobalMemory(factor) &&
         !findNode(sum_.slice(addressOf(factor.access->place()), {}), [](const Ref &node) {
           return mayTrap(node) || (node->is(Kind::Load) && !isArithmetic(node)) ||
                  (node->kind > Kind::Intrinsic && node->kind <= Kind::Opaque);
         });
}

bool Tensorize::isAlongIndex(const Factor &factor) const {
  return factor.access && !nest_.hasUnitStride(*factor.access, sum_.loop->symbol) &&
         nest_.algebra.strideOf(factor.access->offset, nest_.axes[factor.axes.front()].symbol)
             .value_or(0)
             .number();
}

bool Tensorize::isStrided(const Factor &factor) const {
  const Symbol across =
      isAlongIndex(factor) ? sum_.loop->symbol : nest_.axes[factor.axes.front()].symbol;
  return factor.axes.size() == 1 && nest_.algebra.strideOf(factor.access->offset, across);
}

Refs Tensorize::alignmentOf(const Factor &factor) {
  Algebra &algebra = nest_.algebra;
  const Axis &axis = nest_.axes[factor.axes.front()];
  const bool alongIndex = isAlongIndex(factor);
  const Symbol along = alongIndex ? axis.symbol : sum_.loop->symbol;
  const MemoryAccess *access = factor.access;
  if (!isLoaded(factor) || !nest_.hasUnitStride(*access, along) || !isInGlobalMemory(factor) ||
      (alongIndex && (factor.axes.size() > 1 || access->type->bytes != 2)))
    return {};
  // Whatever the other indexes are, even loaded ones, they must move it by whole pieces.
  std::map<Polynomial::Monomial, Polynomial> strides;
  const Polynomial first =
      algebra.substitute(access->offset, along, alongIndex ? axis.begin : sum_.loop->begin);
  for (const auto &[monomial, coefficient] : first.terms()) {
    std::array<Polynomial::Monomial, 2> parts;
    for (const Symbol symbol : monomial)
      parts[algebra[symbol].isOnHost].push_back(symbol);
    strides[parts[0]] = strides[parts[0]] + Polynomial::term(parts[1], coefficient);
  }
  Ref start = convert(algebra[*access->buffer].form, sizeType());
  Refs tests;
  for (const auto &[varying, stride] : strides) {
    const int64_t unit = stride.quotientBy(access->type->bytes) * access->type->bytes == stride
                             ? access->type->bytes
                             : 1;
    if (algebra.valueOf(stride).value_or(0) % kCopyBytes != 0)
      return {};
    if (stride.quotientBy(kCopyBytes) * kCopyBytes != stride)
      tests.push_back(isMultiple(nest_.launch, stride.quotientBy(unit), kCopyBytes / unit));
  }
  tests.push_back(equal(start % constant(kCopyBytes), 0));
  // A loaded row that is negative, and wraps around as a `size_t`, stays aligned.
  Polynomials needs = access->needs;
  std::erase_if(needs, [&](const Polynomial &need) {
    return need.terms().size() == 1 && need == need.positivePart() && !algebra.isOnHost(need) &&
           !algebra.dependsOn(need, along);
  });
  return nest_.launch.tryToRequire(needs) ? tests : Refs();
}

/// A tile holds the factor also for the terms that the other one's guards skip.
void Tensorize::requireReadable(const Factor &factor, const Factor &other) {
  if (std::ranges::includes(std::set(factor.guards.begin(), factor.guards.end()),
                            std::set(other.guards.begin(), other.guards.end())))
    return;
  const Ref code = sum_.slice(factor.value, {});
  const auto loads = std::ranges::count_if(
      nest_.execution.accessesIn(sum_.loop->node),
      [&](const MemoryAccess *access) { return contains(code, access->site); });
  const bool isLinear = factor.guards.empty() && factor.access && loads == 1 &&
                        factor.access->node == factor.value &&
                        nest_.algebra.strideOf(factor.access->offset, sum_.loop->symbol) &&
                        nest_.launch.tryToRequire(factor.access->needs);
  if (const Ref test = isLinear ? testOfEnds(other) : nullptr)
    return nest_.launch.require(test);
  nest_.launch.assume(concat(quote(factor.value), " can be read where its term is skipped"),
                      {whereIs(factor.value),
                       concat(quote(factor.value), " would be read for terms that are skipped")});
}

/// If the middle row or column takes the first term and the last, those elements are read, and all
/// between them lie in the same array.
Ref Tensorize::testOfEnds(const Factor &other) {
  const Var counter = withType(sum_.loop->counter, withConst(sum_.loop->counter->type));
  Positions middle;
  for (const size_t axis : other.axes)
    middle.emplace_back(nest_.axes[axis].variable, nest_.inKernel(nest_.axes[axis].begin) +
                                                       nest_.inKernel(nest_.axes[axis].size()) / 2);
  const Ref code =
      duplicate(simplify(Nest::at(middle, sum_.slice(boolean(true), other.guards, boolean(false)))),
                {{sum_.loop->counter, counter}});
  const auto needsDevice = [](const Ref &node) {
    return mayTrap(node) || node->is(Kind::Element) || node->is(Kind::Coordinate) ||
           node->type->isFloat() || (node->kind >= Kind::Intrinsic && node->kind <= Kind::Opaque) ||
           (node->is(Kind::Store) && node->name != "=");
  };
  if (findNode(code, needsDevice) ||
      std::ranges::any_of(freeVariablesOf(code), [&](const Var &input) {
        return input != counter && input->storage != Storage::Parameter &&
               input->storage != Storage::Launch &&
               (!input->value || input->storage == Storage::Local);
      }))
    return nullptr;
  Code outer;
  const Closure takes = outer.function("middleTakes", {counter}, code, boolType());
  nest_.launch.statements.push_back(outer.statements().front());
  return allOf({takes.call({nest_.launch.narrowOnHost(sum_.loop->begin)}),
                takes.call({nest_.launch.narrowOnHost(sum_.loop->end - 1)})});
}

/// `[&](index, term) { body }`, where the body may use the factor's axes and the loop's counter.
Closure Tensorize::functionOf(const Factor &factor, const std::string &name, const Ref &body,
                              const Type &result, Code &code) const {
  const Var index = newVariable("index", withConst(intType()));
  const Var term = newVariable("term", withConst(intType()));
  Positions positions = positionsOf(factor.axes, index);
  positions.emplace_back(sum_.loop->counter, nest_.inKernel(sum_.loop->begin) + term);
  return code.function(name, {index, term}, duplicate(Nest::at(positions, body)), result);
}

Closure Tensorize::sourceOf(const Factor &factor, const std::string &name, Code &code) const {
  const Type &own = factor.value->type;
  const auto addresses = [&](const std::string &called) {
    return functionOf(factor, called, sum_.slice(addressOf(factor.access->place()), {}),
                      pointerTo(withConst(own)), code);
  };
  if (isLoaded(factor))
    return addresses(name);
  const Type type =
      format_ <= Precision::Int8 ? intType()
      : own->isRecord() && own->bytes == 2 && format_ != Precision::Float && !own->spelling.empty()
          ? withConst(own, false)
          : floatType();
  if (isAlwaysAddressable(factor)) {
    const Closure counts =
        functionOf(factor, name + "Counts",
                   sum_.slice(boolean(true), factor.guards, boolean(false)), boolType(), code);
    const Closure address = addresses(name + "Address");
    const Var index = newVariable("index", withConst(intType()));
    const Var term = newVariable("term", withConst(intType()));
    const Ref read = callOfHeader("readIf", "", withConst(own, false),
                                  {counts.call({index, term}), address.call({index, term})});
    return code.function(name, {index, term}, returning(read, type), type);
  }
  const Ref &value = factor.value;
  const Ref result = own->name == "struct __half" && type->isFloat()
                         ? libraryCall(Kind::Intrinsic, "__half2float", floatType(), {value})
                     : own->name == "struct __nv_bfloat16" && type->isFloat()
                         ? libraryCall(Kind::Intrinsic, "__bfloat162float", floatType(), {value})
                         : convert(value, type);
  return functionOf(factor, name, sum_.slice(result, factor.guards, zeroOf(type)), type, code);
}

/// The kernel's own code, with the whole sum in place of its loop.
Closure Tensorize::epilogue(Code &code) const {
  const Var row = newVariable("tileRow", withConst(intType()));
  const Var column = newVariable("tileColumn", withConst(intType()));
  const Var products =
      newVariable("products", withConst(format_ <= Precision::Int8 ? intType() : floatType()));
  Ref total = convert(products, sum_.sum->type);
  for (const Ref &scale : sum_.scales)
    total = binary("*", total, scale);
  const std::string operation = sum_.subtracts ? "-=" : "+=";
  Code update;
  if (sum_.guards.empty() || !total->type->isFloat()) {
    update.add(assign(sum_.sum, total, operation));
  } else {
    const Ref scaled = sum_.scales.empty() ? total : update.let("scaled", total, total->type);
    update.comment(
        "A skipped term counts as zero, which gives NaN where another factor is infinite.");
    update.add(ifThen(equal(scaled, scaled), assign(sum_.sum, scaled, operation),
                      withUnroll(withComment(sum_.loop->node, ""), "1")));
  }
  Positions positions = positionsOf(sum_.factors[0].axes, row);
  std::ranges::copy(positionsOf(sum_.factors[1].axes, column), std::back_inserter(positions));
  return code.function("finish", {row, column, products},
                       Nest::at(positions, replace(nest_.body, sum_.loop->node, update.block())));
}

void Tensorize::write(SpecialisedKernel &kernel, std::optional<int> width,
                      const std::function<std::string(const Var &)> &nameOf) {
  Launch &launch = nest_.launch;
  const Var columns = kernel.addTemplateParameter("kWidth", 256);
  const Var aligned = kernel.addTemplateParameter("kIsAligned", 1);
  Refs alignment;
  Strings arguments = {nameOf(columns)};
  bool copiesRight = false;
  for (const Factor &factor : sum_.factors) {
    constexpr const char *kFormats[] = {"kUint8", "kInt8", "kHalf", "kBfloat16", "kTf32"};
    const Refs tests = alignmentOf(factor);
    const std::string direction = isAlongIndex(factor) ? "AlongIndex" : "AlongDepth";
    arguments.push_back(inHeader(
        kFormats[static_cast<int>(format_ <= Precision::Int8 ? factor.precision : format_)]));
    const std::string whereAligned =
        tests.empty()
            ? ""
            : concat(nameOf(aligned), " ? ", inHeader(isStrided(factor) ? "kStrided" : "kCopied"),
                     direction, " : ");
    arguments.push_back(concat(whereAligned, inHeader("k"), direction));
    for (const Ref &test : tests)
      if (std::ranges::none_of(alignment,
                               [&](const Ref &known) { return isSameCode(known, test); }))
        alignment.push_back(test);
    copiesRight = !tests.empty();
  }
  if (alignment.empty())
    kernel.templateParameters.pop_back();

  Code code;
  code.addAll(scope(nest_.preamble));
  code.addAll(Nest::at(positionsOf(sum_.batch, convert(blockIndex(1), intType())), nullptr));
  const std::array sizes = {sizeOf(sum_.factors[0].axes), sizeOf(sum_.factors[1].axes)};
  code.add(evaluate(callOfHeader("multiply", concat("<", join(arguments, ", "), ">"), voidType(),
                                 {nest_.inKernel(sizes[0]), nest_.inKernel(sizes[1]),
                                  nest_.inKernel(sum_.loop->end - sum_.loop->begin),
                                  valueOf(sourceOf(sum_.factors[0], "left", code).variable),
                                  valueOf(sourceOf(sum_.factors[1], "right", code).variable),
                                  valueOf(epilogue(code).variable)})));
  kernel.body = code.block();
  kernel.launchBounds = {select(equal(columns, 256), Tile{256}.threads(), 2 * Ref(columns)),
                         select(equal(columns, 128), 2, 1)};
  kernel.usesHeader = true;

  const Ref isAligned = alignment.empty() ? nullptr : launch.compute("isAligned", allOf(alignment));
  std::vector<Tile> tiles = {{128}, {64}};
  // The widest has few threads that load, so the operand on its long side must be copied.
  if (width.value_or(256) == 256 && isAligned)
    tiles.insert(tiles.begin(), {256, !copiesRight});
  if (width == 64)
    tiles = {{64}};
  for (const Tile &tile : tiles) {
    const Ref count = launch.onHost(sizes[0] + (tile.rows() - 1)) / constant(tile.rows()) *
                      (launch.onHost(sizes[1] + (tile.columns() - 1)) / constant(tile.columns()));
    const Ref batches = launch.onHost(sizeOf(sum_.batch));
    const Ref blocks =
        tile.isWidest() ? libraryCall(Kind::Intrinsic, concat(kGeneratedNamespace, "::blocksFor"),
                                      unsignedType(), {count, batches})
                        : count;
    const Ref isFilled = tile.isWidest()
                             ? less(tile.shortSide(), launch.narrowOnHost(sizes[!tile.isTall]))
                             : nullptr;
    const Ref pays =
        allOf({isFilled, atLeast(sum_.batch.empty() ? count : count * batches, kEnoughBlocks)});
    for (const bool isCopied : {true, false})
      if (isCopied ? isAligned != nullptr : !tile.isWidest())
        kernel.variants.push_back(
            {.templateArguments =
                 isAligned ? Refs{tile.width, Ref(int{isCopied})} : Refs{tile.width},
             .grid = sum_.batch.empty() ? Refs{blocks} : Refs{blocks, batches},
             .block = {tile.threads()},
             .condition = isCopied ? isAligned : nullptr,
             .paysWhere = tile.width == 64 || width ? nullptr : pays,
             .sharedBytes = tile.sharedBytes()});
  }
}

} // namespace cuperf::ir
