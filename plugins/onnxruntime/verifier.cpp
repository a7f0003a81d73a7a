// Runs a model in onnxruntime, which is loaded only then.
#include <dlfcn.h>
#include <onnxruntime_c_api.h>

#include <cstdlib>
#include <opweave/pack.hpp>

using namespace opweave;

namespace {

/// The oldest table with all that is used here, so that older runtimes serve too.
constexpr std::uint32_t api_version = 12;

void* open_library() {
  // The library stays loaded: it leaves threads and exit handlers behind.
  const auto open = [](const char* name) { return dlopen(name, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE); };
  // NOLINTBEGIN(concurrency-mt-unsafe): both are safe in glibc while nothing sets a variable
  if (const char* chosen = std::getenv("OPWEAVE_ONNXRUNTIME"); chosen != nullptr && *chosen != '\0') {
    if (void* library = open(chosen)) return library;
    decline(std::string("cannot load OPWEAVE_ONNXRUNTIME: ") + dlerror());
  }
  // NOLINTEND(concurrency-mt-unsafe)
  for (const char* name : {OPWEAVE_ONNXRUNTIME_LIBRARY, "libonnxruntime.so.1", "libonnxruntime.so"}) {
    if (void* library = *name == '\0' ? nullptr : open(name)) return library;
  }
  decline("libonnxruntime.so is not found: install onnxruntime, or set OPWEAVE_ONNXRUNTIME to the library's path");
}

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

class Runtime {
 public:
  Runtime() {
    void* entry = dlsym(open_library(), "OrtGetApiBase");
    if (entry == nullptr) decline("the library that was loaded is not onnxruntime");
    const OrtApiBase* base = reinterpret_cast<decltype(&OrtGetApiBase)>(entry)();
    name_ = std::string("onnxruntime ") + base->GetVersionString();
    api_ = base->GetApi(api_version);
    if (api_ == nullptr) decline(name_ + " is too old");
    check(api_->GetAllocatorWithDefaultOptions(&allocator_));
  }

  /// `feeds` and the result are dicts of arrays, as OPW_ENTRY_VERIFIER describes.
  Arg run(const std::string& path, const Arg& feeds) {
    const auto environment = make(api_->ReleaseEnv, api_->CreateEnv, ORT_LOGGING_LEVEL_FATAL, "opweave");
    const auto options = make(api_->ReleaseSessionOptions, api_->CreateSessionOptions);
    // The runtime's own rewrites would mix its faults with the exporter's.
    check(api_->SetSessionGraphOptimizationLevel(options.get(), ORT_DISABLE_ALL));
    check(api_->SetSessionLogSeverityLevel(options.get(), ORT_LOGGING_LEVEL_FATAL));
    const auto session =
        make(api_->ReleaseSession, api_->CreateSession, environment.get(), path.c_str(), options.get());

    std::vector<std::string> input_names;
    std::vector<Owned<OrtValue>> inputs;
    for (std::size_t i = 0; i + 1 < feeds.size(); i += 2) {
      input_names.emplace_back(feeds[i].as<std::string_view>());
      inputs.push_back(tensor_of(feeds[i + 1]));
    }
    const std::vector<std::string> names = output_names(session.get());
    std::vector<const OrtValue*> raw_inputs;
    raw_inputs.reserve(inputs.size());
    for (const auto& input : inputs) raw_inputs.push_back(input.get());
    std::vector<OrtValue*> raw_outputs(names.size());
    check(api_->Run(session.get(), nullptr, pointers_to(input_names).data(), raw_inputs.data(), inputs.size(),
                    pointers_to(names).data(), names.size(), raw_outputs.data()));
    std::vector<Owned<OrtValue>> outputs;
    outputs.reserve(names.size());
    for (OrtValue* output : raw_outputs) outputs.emplace_back(output, api_->ReleaseValue);

    Args results;
    for (std::size_t i = 0; i < names.size(); ++i) {
      results.insert(results.end(), {Arg(names[i]), array_of(outputs[i].get())});
    }
    return Arg::container(OPW_DICT, results);
  }

 private:
  static std::vector<const char*> pointers_to(const std::vector<std::string>& names) {
    std::vector<const char*> pointers;
    pointers.reserve(names.size());
    for (const std::string& name : names) pointers.push_back(name.c_str());
    return pointers;
  }

  void check(OrtStatus* status) const {
    const Owned<OrtStatus> owned(status, api_->ReleaseStatus);
    if (owned) decline(name_ + ": " + api_->GetErrorMessage(status));
  }

  template <class T, class Create, class... Parameters>
  Owned<T> make(void (*release)(T*), Create create, Parameters... parameters) const {
    T* made = nullptr;
    check(create(parameters..., &made));
    return {made, release};
  }

  std::vector<std::string> output_names(const OrtSession* session) const {
    std::size_t count = 0;
    check(api_->SessionGetOutputCount(session, &count));
    std::vector<std::string> names;
    for (std::size_t i = 0; i < count; ++i) {
      char* name = nullptr;
      check(api_->SessionGetOutputName(session, i, allocator_, &name));
      names.emplace_back(name);
      check(api_->AllocatorFree(allocator_, name));
    }
    return names;
  }

  char* data_of(OrtValue* tensor) const {
    void* data = nullptr;
    check(api_->GetTensorMutableData(tensor, &data));
    return static_cast<char*>(data);
  }

  /// Both sides number dtypes as ONNX does.
  [[nodiscard]] Owned<OrtValue> tensor_of(const Arg& array) const {
    const auto shape = array[1].as<Ints>();
    auto tensor = make(api_->ReleaseValue, api_->CreateTensorAsOrtValue, allocator_, shape.data(), shape.size(),
                       static_cast<ONNXTensorElementDataType>(array[0].as<DType>()));
    const auto bytes = array[2].as<std::string_view>();
    std::ranges::copy(bytes, data_of(tensor.get()));
    return tensor;
  }

  Arg array_of(OrtValue* tensor) const {
    const auto type = make(api_->ReleaseTensorTypeAndShapeInfo, api_->GetTensorTypeAndShape, tensor);
    ONNXTensorElementDataType element = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    std::size_t rank = 0;
    std::size_t count = 0;
    check(api_->GetTensorElementType(type.get(), &element));
    check(api_->GetDimensionsCount(type.get(), &rank));
    check(api_->GetTensorShapeElementCount(type.get(), &count));
    Ints shape(rank);
    check(api_->GetDimensions(type.get(), shape.data(), rank));
    const auto dtype = static_cast<DType>(element);
    const std::size_t length = count * static_cast<std::size_t>(bytes_of(dtype));
    if (length > std::numeric_limits<std::uint32_t>::max()) decline("an output is larger than 4 GiB");
    return Arg::tuple({dtype, shape, std::string_view(data_of(tensor), length)});
  }

  const OrtApi* api_ = nullptr;
  OrtAllocator* allocator_ = nullptr;
  std::string name_;
};

}  // namespace

OPWEAVE_PACK(pack, "onnxruntime") {
  pack.add(OPW_ENTRY_VERIFIER, "onnxruntime", {}, 0,
           [](Context&, std::string_view path, const Arg& feeds) { return Runtime().run(std::string(path), feeds); });
}
