#include "Emulator/Runtime/Runtime.h"

#include "Emulator/Ptx/FatBinary.h"

namespace cuperf::emulator {

Runtime::Runtime() : recorderView(memory), recorder(record::Recorder::start(recorderView)) {}

Runtime &runtime() {
  // Never destroyed: programs call the runtime from their own static destructors.
  static Runtime &instance = *[] {
    try {
      return new Runtime;
    } catch (const Fault &fault) {
      stop(fault.problem);
    }
  }();
  return instance;
}

cudaError_t &lastError() {
  thread_local cudaError_t error = cudaSuccess;
  return error;
}

void stopProgram(const Problem &problem) {
  constexpr std::string_view kSupport = "support ";
  if (problem.kind == "unsupported")
    runtime().tell(&record::Recorder::cannotRun,
                   problem.message.substr(problem.message.find(kSupport) + kSupport.size()));
  else
    runtime().tell(&record::Recorder::faulted, summarise(problem));
  stop(problem);
}

cudaError_t query(const std::function<void(Runtime &)> &body) {
  Runtime &state = runtime();
  const std::scoped_lock lock(state.mutex);
  try {
    body(state);
    return cudaSuccess;
  } catch (const ApiError &error) {
    return lastError() = error.code;
  } catch (const std::bad_alloc &) {
    stopProgram(Unsupported("a program that needs more memory than this machine has").problem);
  } catch (const Fault &fault) {
    stopProgram(fault.problem);
  }
}

cudaError_t api(const std::function<void(Runtime &)> &body) {
  return query([&body](Runtime &state) {
    require(state.stickyError == cudaSuccess, state.stickyError);
    body(state);
  });
}

Module &Runtime::moduleOf(Binary &binary) {
  if (binary.module && (binary.recordedImage || !recorder))
    return *binary.module;
  std::string image;
  for (const std::string_view unit : unwrap(binary.wrapper))
    image += unit;
  if (!binary.module)
    binary.module = load(image);
  for (const auto &[pointer, name] : binary.managedVariables)
    if (const Module::Definition *variable = binary.module->find(name)) {
      *pointer = pointerTo(variable->address);
      variables[*pointer] = {&binary, name};
    }
  if (recorder) {
    binary.recordedImage = recorder->addImage(image, binary.wrapper);
    for (const auto &[host, symbol] : variables)
      if (const Module::Definition *variable =
              symbol.binary == &binary ? binary.module->find(symbol.name) : nullptr)
        recorder->addVariable(*binary.recordedImage, symbol.name, variable->address,
                              variable->variable->bytes);
  }
  return *binary.module;
}

Symbol &Runtime::kernelAt(const void *function) {
  const auto kernel = kernels.find(function);
  require(kernel != kernels.end(), cudaErrorInvalidDeviceFunction);
  return kernel->second;
}

const Program &Runtime::programOf(const void *function) {
  const Symbol &kernel = kernelAt(function);
  Module &module = moduleOf(*kernel.binary);
  const Module::Definition *definition = module.find(kernel.name);
  require(definition && definition->function, cudaErrorInvalidDeviceFunction);
  return module.program(*definition);
}

const Region &Runtime::variableAt(const void *symbol) {
  const auto variable = variables.find(symbol);
  require(variable != variables.end(), cudaErrorInvalidSymbol);
  const Module::Definition *definition =
      moduleOf(*variable->second.binary).find(variable->second.name);
  require(definition && definition->variable && definition->address, cudaErrorInvalidSymbol);
  return *memory.find(definition->address);
}

void Runtime::reset() {
  for (const Region *region : memory.regions())
    if (region->name.empty())
      memory.release(*region);
  for (const auto &binary : binaries) {
    binary->recordedImage.reset();
    if (binary->module)
      binary->module->initialiseVariables();
  }
  for (auto &[host, kernel] : kernels)
    kernel.maxDynamicSharedBytes.reset();
  stickyError = lastError() = cudaSuccess;
  tell(&record::Recorder::reset);
}

} // namespace cuperf::emulator
