#include "Kernel/Eval/HostInterpreter.h"

#include "Kernel/Facts/Copies.h"
#include "Kernel/Library.h"

using namespace clang;

namespace cuperf {
namespace {

/// Helpers that compute sizes and shapes are short; longer functions are the program's work.
constexpr int kMaxHelperNodes = 400;

const FieldDecl *fieldNamed(const CXXRecordDecl *record, StringRef name) {
  if (record)
    for (const FieldDecl *field : record->fields())
      if (simpleName(*field) == name)
        return field;
  return nullptr;
}

} // namespace

void HostInterpreter::run(const FunctionDecl &root, const std::vector<ArgumentPart> &arguments) {
  const ImplicitValueInitExpr outside(context_.VoidTy);
  enter(root, {outside,
               &root,
               nullptr,
               anyValue(context_.VoidPtrTy, true),
               {},
               outsideArguments(root, arguments)});
}

bool HostInterpreter::describeGlobal(const VarDecl &variable, Object &) {
  if (variable.getType().isConstant(context_))
    return true;
  if (variable.hasLocalStorage())
    return false;
  // Another unit can assign to a variable that a header declares.
  const bool isShared =
      variable.isExternallyVisible() && variable.getFirstDecl() != variable.getDefinition();
  if (!index_.mayChange(variable) && !isShared)
    return true;
  changingGlobals_.push_back(&variable);
  return false;
}

bool HostInterpreter::shouldEnter(const FunctionDecl &definition) {
  if (leading_.contains(definition.getCanonicalDecl()))
    return true;
  if (index_.source().isLibrary(definition)) {
    const auto *method = dyn_cast<CXXMethodDecl>(&definition);
    const StringRef name = method ? simpleName(*method->getParent()) : simpleName(definition);
    return isOneOf(name,
                   {"dim3", "array", "pair", "swap", "make_pair", "clamp", "ceil_div", "_S_ref"}) ||
           name.starts_with("__array_traits") ||
           (name.starts_with("make_") && topNamespace(definition).empty());
  }
  const auto [entry, isNew] = isSmall_.try_emplace(&definition);
  if (isNew) {
    int nodes = 0;
    walk(definition.getBody(), [&](const Stmt &) { return ++nodes <= kMaxHelperNodes; });
    entry->second = nodes <= kMaxHelperNodes;
  }
  // Deep in loops the code is working on the data, which tells nothing about a launch.
  return entry->second && loops_.size() <= 2 && 2 * steps() < kStepBudget;
}

std::optional<LaneValue> HostInterpreter::callIntrinsic(const Call &call) {
  if (const auto answer = call.callee ? callRuntime(call) : std::nullopt)
    return answer;
  if (!call.callee || !isLaunchFunction(*call.callee) ||
      !isLibraryFunction(*call.callee, index_.source()))
    return std::nullopt;
  launchThroughRuntime(call);
  return anyValue(call.site.getType(), true);
}

void HostInterpreter::skipCall(const Call &call) {
  const bool isLibrary = call.callee && isLibraryFunction(*call.callee, index_.source());
  if (call.callee && !call.callee->isDefined() &&
      leading_.contains(call.callee->getCanonicalDecl())) {
    HostCall described;
    describeArguments(*call.callee, call.arguments, described);
    calleeIsGuessed_ = false;
    observe(*call.callee, call.site, std::move(described), call.arguments);
  }
  // It may do anything with a buffer that it is given.
  if (!isLibrary && !isa<CXXConstructExpr>(call.site) &&
      llvm::any_of(call.expressions, [](const Expr *argument) {
        const QualType type = argument->getType();
        return type->isPointerType() && !type->getPointeeType()->isCharType() &&
               !type->getPointeeType()->isIncompleteType();
      }))
    addStep({.callee = nullptr, .site = &call.site}, call.arguments);
  // A closure handed to a library, as to std::function or a thread, is there to be called.
  for (const auto [expression, value] : llvm::zip(call.expressions, call.arguments))
    if (const CXXRecordDecl *closure = expression->getType()->getAsCXXRecordDecl();
        closure && closure->isLambda()) {
      const CXXMethodDecl *body = closure->getLambdaCallOperator();
      if (body->hasBody() && !body->isDependentContext() &&
          leading_.contains(body->getCanonicalDecl()) && frames_.size() < kMaxCallDepth)
        enter(*body, {call.site, body, nullptr, value, {}, outsideArguments(*body, {})});
    }
  forgetArguments(call);
  if (!isLibrary)
    for (const VarDecl *global : std::vector(changingGlobals_))
      forget(addressOf(*global).base, true);
}

HostValue HostInterpreter::describe(const LaneValue &value) const {
  if (const auto number = value.asInteger(1); number && !value.real)
    return {*number, Certainty::Exact};
  if (value.isLikely(symbols_, 1) && !value.real)
    return {value.sample(symbols_)[0], Certainty::Assumed};
  return {};
}

std::array<HostValue, 3> HostInterpreter::describeExtent(const LaneValue &address) {
  std::array<HostValue, 3> extent;
  for (int axis = 0; axis < 3; ++axis) {
    extent[axis] = describe(load(address + 4 * axis, context_.UnsignedIntTy));
    extent[axis].value = static_cast<uint32_t>(extent[axis].value);
  }
  return extent;
}

ArgumentPart::Product HostInterpreter::productOf(const LaneValue &value,
                                                 const Values &arguments) const {
  const auto isOneTerm = [&](const LaneValue &each) {
    return each.terms.size() == 1 && each.constant[0] == 0 && !each.base && each.isKnown(1) &&
           !each.isLikely(symbols_, 1);
  };
  if (!isOneTerm(value) || value.terms[0].coefficient[0] < 2)
    return {};
  ArgumentPart::Product product{value.terms[0].coefficient[0]};
  for (const uint32_t factor : symbols_[value.terms[0].monomial].factors) {
    const auto same = llvm::find_if(arguments, [&](const LaneValue &other) {
      return isOneTerm(other) && other.terms[0].coefficient[0] == 1 &&
             symbols_[other.terms[0].monomial].factors == std::vector{factor};
    });
    if (same == arguments.end())
      return {};
    product.parameters.push_back(same - arguments.begin());
  }
  return product;
}

void HostInterpreter::describeArguments(const FunctionDecl &callee, const Values &arguments,
                                        HostCall &call) {
  for (const auto [parameter, argument] : llvm::zip(callee.parameters(), arguments)) {
    const auto add = [&](int64_t offset, const LaneValue &value, int64_t bytes) {
      // Zero in a pointer's place says only that the model missed the allocation.
      const HostValue described = describe(value);
      const bool mayBeNull = described.value == 0 &&
                             (value.base || (bytes == 8 && !parameter->getType()->isIntegerType()));
      if (described.certainty != Certainty::Unknown && !mayBeNull)
        call.arguments.push_back({parameter->getFunctionScopeIndex(), offset,
                                  static_cast<int>(bytes), value.base != 0, described});
    };
    const QualType type = parameter->getType();
    if (const auto product = isKernel(callee) && type->isIntegerType()
                                 ? productOf(argument, arguments)
                                 : ArgumentPart::Product();
        product.factor)
      call.arguments.push_back(
          {.parameter = parameter->getFunctionScopeIndex(), .product = product});
    else if (!isAggregate(type) && !type->isReferenceType())
      add(0, argument, sizeOf(type, context_));
    else if (const auto start = argument.asInteger(1))
      for (const auto &[offset, cell] : memory_[argument.base].contents.cells)
        if (offset >= *start && offset < *start + sizeOf(type.getNonReferenceType(), context_))
          add(offset - *start, cell.value, cell.bytes);
  }
}

void HostInterpreter::observe(const FunctionDecl &callee, const Expr &site, HostCall call,
                              const Values &arguments) {
  for (HostValue &size : call.block)
    size.certainty =
        std::max(size.certainty, calleeIsGuessed_ ? Certainty::Assumed : Certainty::Exact);
  uint64_t callPath = site.getBeginLoc().getRawEncoding();
  for (const Frame &open : llvm::drop_begin(frames_, 2))
    callPath = mixHash(callPath, open.userCall ? open.userCall->getBeginLoc().getRawEncoding() : 0);
  call.isLaunch = isKernel(callee);
  call.where = index_.source().locate(site.getBeginLoc());
  if (call.isLaunch)
    addStep({&callee, &site, call}, arguments);
  observed_.push_back({&callee, &site, callPath, std::move(call)});
}

void HostInterpreter::addStep(Step step, const Values &arguments) {
  if (frame().function && isLauncher(*frame().function, index_.source())) {
    if (!step.callee)
      return;
    const auto fallbacks = fallbackLaunchesIn(*frame().function, index_.source());
    // Where the choice is open, it is about pointers, and allocations pass its first test.
    if (std::exchange(lastChoice_, frame().firstObject) == frame().firstObject &&
        !llvm::is_contained(fallbacks, hostSteps_.back().site))
      return;
    step.original = llvm::is_contained(fallbacks, step.site) ? step.callee
                                                             : fallbacks.front()->getDirectCallee();
  }
  for (const auto [position, given] : llvm::enumerate(arguments)) {
    LaneValue argument = given;
    const Contents &contents = memory_[given.base].contents;
    uint64_t version = contents.generation;
    for (const auto &[offset, cell] : contents.cells)
      version = mixHash(version, cell.value.hash(1));
    step.versions.push_back(version);
    step.buffers.push_back(std::exchange(argument.base, 0));
    const bool isReal = step.callee && position < step.callee->getNumParams() &&
                        step.callee->getParamDecl(position)->getType()->isRealFloatingType();
    step.offsets.push_back(isReal ? 0 : argument.hash(1));
  }
  step.arm = path_.arm;
  // A graph starts all of its launches at once.
  if (!loops_.empty() && !capturesGraph_) {
    step.loopRun = loops_.back().first;
    step.loop = trace_.loops[step.loopRun].site;
    for (const Frame &open : llvm::drop_begin(frames_, 2))
      if (open.userCall)
        step.calls.push_back(open.userCall);
  }
  step.usesDefaults = usesDefaults_;
  hostSteps_.push_back(std::move(step));
  trace_.hostEvents.emplace_back();
}

std::vector<HostInterpreter::Step> HostInterpreter::hostSteps() const {
  std::vector<Step> steps = hostSteps_;
  for (const auto [step, event] : llvm::zip(steps, trace_.hostEvents)) {
    step.times = event;
    step.turns = step.loop ? trace_.loops[step.loopRun].turns : std::nullopt;
  }
  return steps;
}

std::optional<LaneValue> HostInterpreter::callRuntime(const Call &call) {
  constexpr int64_t kMultiprocessorCountAttribute = 16;
  constexpr int64_t kDeviceToDevice = 3;
  const StringRef name = simpleName(*call.callee);
  if (!index_.source().isLibrary(*call.callee) || !name.starts_with("cu"))
    return std::nullopt;
  const auto argumentIs = [&](size_t index, int64_t value) {
    return index < call.arguments.size() && call.arguments[index].asInteger(1) == value;
  };
  if (counting_ && name == "cudaDeviceGetAttribute" &&
      argumentIs(1, kMultiprocessorCountAttribute)) {
    store(call.arguments[0], counting_->multiprocessors, context_.IntTy);
    return 0;
  }
  // Any call that is handed a buffer stands between two launches.
  const bool copies = isOneOf(name, {"cudaMemcpy", "cudaMemcpyAsync"}) && call.arguments.size() > 3;
  if (isOneOf(name, {"cudaStreamBeginCapture", "cudaStreamEndCapture"}))
    capturesGraph_ = name == "cudaStreamBeginCapture";
  if (name == "cudaSetDevice" ||
      (llvm::any_of(call.arguments, [](const LaneValue &argument) { return argument.base; }) &&
       !name.starts_with("cudaEvent") && !name.starts_with("cudaStream")))
    addStep({.callee = copies && argumentIs(3, kDeviceToDevice) ? nullptr : call.callee,
             .site = &call.site,
             .bytes = copies ? describe(call.arguments[2]) : HostValue()},
            call.arguments);
  return std::nullopt;
}

std::optional<int64_t> HostInterpreter::pin(const ValueDecl &variable, const LaneValue &address,
                                            const LaneValue &value) {
  const bool isOpen = !value.isConcrete(1);
  if (index_.source().isLibrary(variable))
    return isOpen && simpleName(variable) == "multiProcessorCount"
               ? std::optional<int64_t>(counting_->multiprocessors)
               : std::nullopt;
  const auto *local = dyn_cast<VarDecl>(&variable);
  const FunctionDecl *function = frame().function;
  // A helper's `n` is any number, and its result is decided where it is used.
  if (local && local->hasLocalStorage() && function &&
      !leading_.contains(function->getCanonicalDecl()))
    return std::nullopt;
  // A size is replaced where it starts; what the program then makes of it stands.
  const bool starts = !isa<ParmVarDecl>(variable) || frames_.size() == 2;
  if (isOpen || (starts && !pinned_.contains({address.base, address.constant[0]})))
    if (const std::optional<int64_t> size = counting_->take(variable)) {
      pinned_.emplace(address.base, address.constant[0]);
      return size;
    }
  if (!isOpen || describe(value).certainty != Certainty::Assumed)
    return std::nullopt;
  usesDefaults_ = true;
  return describe(value).value;
}

std::vector<const FunctionDecl *> HostInterpreter::kernelsAt(const LaneValue &pointer,
                                                             QualType type) {
  std::vector<const FunctionDecl *> kernels = memory_[pointer.base].functions;
  calleeIsGuessed_ = kernels.empty();
  if (calleeIsGuessed_)
    for (const FunctionDecl *kernel : index_.kernels())
      if (context_.hasSameFunctionTypeIgnoringExceptionSpec(
              kernel->getType(), type->isPointerType() ? type->getPointeeType() : type) &&
          llvm::any_of(index_.referencesTo(*kernel),
                       [](const UnitIndex::Reference &reference) { return !reference.call; }))
        kernels.push_back(kernel);
  llvm::erase_if(kernels, [](const FunctionDecl *function) { return !isKernel(*function); });
  return kernels;
}

void HostInterpreter::launch(const CUDAKernelCallExpr &launch) {
  const CallExpr *configuration = launch.getConfig();
  // From device code, Clang's configuration call has no shape in it.
  HostCall call;
  if (configuration && configuration->getNumArgs() >= 3 &&
      configuration->getArg(0)->getType()->isRecordType()) {
    call.grid = describeExtent(evaluate(configuration->getArg(0)));
    call.block = describeExtent(evaluate(configuration->getArg(1)));
    call.dynamicSharedBytes = describe(evaluate(configuration->getArg(2)));
  }
  const LaneValue callee = evaluate(launch.getCallee());
  Values arguments;
  for (const Expr *argument : launch.arguments())
    arguments.push_back(evaluate(argument));
  for (const FunctionDecl *kernel : kernelsAt(callee, launch.getCallee()->getType())) {
    HostCall described = call;
    describeArguments(*kernel, arguments, described);
    observe(*kernel, launch, std::move(described), arguments);
  }
}

void HostInterpreter::launchThroughRuntime(const Call &call) {
  const StringRef name = simpleName(*call.callee);
  const bool configured = name.starts_with("cudaLaunchKernelEx");
  const size_t kernelAt = configured ? 1 : 0;
  HostCall shape;
  if (configured) {
    const CXXRecordDecl *record = call.expressions[0]->getType()->getPointeeCXXRecordDecl();
    const auto member = [&](StringRef field) {
      return fieldNamed(record, field)
                 ? addressOfField(call.arguments[0], *fieldNamed(record, field))
                 : anyValue(context_.VoidPtrTy, true);
    };
    shape = {{},
             describeExtent(member("gridDim")),
             describeExtent(member("blockDim")),
             describe(load(member("dynamicSmemBytes"), context_.getSizeType()))};
  } else if (call.arguments.size() >= 5) {
    shape = {{},
             describeExtent(call.arguments[1]),
             describeExtent(call.arguments[2]),
             describe(call.arguments[4])};
  } else {
    return;
  }
  for (const FunctionDecl *kernel : kernelsAt(
           call.arguments[kernelAt], call.expressions[kernelAt]->IgnoreParenCasts()->getType())) {
    Values arguments;
    for (const ParmVarDecl *parameter : kernel->parameters()) {
      const size_t index = parameter->getFunctionScopeIndex();
      if (name != "cudaLaunchKernelEx")
        arguments.push_back(
            load(load(call.arguments[configured ? 2 : 3] + static_cast<int64_t>(8 * index),
                      context_.VoidPtrTy),
                 parameter->getType()));
      else if (index + 2 < call.arguments.size())
        arguments.push_back(
            load(call.arguments[index + 2], call.expressions[index + 2]->getType()));
    }
    HostCall described = shape;
    describeArguments(*kernel, arguments, described);
    observe(*kernel, call.site, std::move(described), arguments);
  }
}

} // namespace cuperf
