// Runs a model in onnxruntime, which is loaded only then.
#include <onnxruntime_c_api.h>

#include <boost/dll/shared_library.hpp>
#include <cstdlib>
#include <cstring>
#include <future>
#include <map>
#include <mutex>
#include <opweave/pack.hpp>

using namespace opweave;

namespace {

/// The oldest table with all that is used here, so that older runtimes serve too.
constexpr std::uint32_t api_version = 12;

// NOLINTBEGIN(concurrency-mt-unsafe): the environment changes once at most, and only if the host has not seen to it

/// The user's choice, or the library of the machine that built this plugin, or on any other machine the system's.
std::string library_name() {
  if (const char* chosen = std::getenv("OPWEAVE_ONNXRUNTIME"); chosen != nullptr && *chosen != '\0') return chosen;
  std::error_code error;
  return std::filesystem::exists(OPWEAVE_ONNXRUNTIME_LIBRARY, error) ? OPWEAVE_ONNXRUNTIME_LIBRARY
                                                                     : "libonnxruntime.so.1";
}

/// The library reads this as it starts. Nothing else stops all of its reports.
void switch_telemetry_off() {
  constexpr const char* variable = "ORT_DISABLE_TELEMETRY";
  if (const char* value = std::getenv(variable); value == nullptr || std::string_view(value) != "1")
    setenv(variable, "1", 1);
}

// NOLINTEND(concurrency-mt-unsafe)

const OrtApiBase* load_library() {
  namespace dll = boost::dll;
  // It is never unloaded: it leaves threads and exit handlers behind.
  union Kept {
    Kept() : library() {}
    ~Kept() {}  // NOLINT(modernize-use-equals-default)
    dll::shared_library library;
  } kept;
  switch_telemetry_off();
  try {
    kept.library.load(library_name(),
                      dll::load_mode::rtld_lazy | dll::load_mode::rtld_local | dll::load_mode::search_system_folders);
    return kept.library.get<const OrtApiBase*()>("OrtGetApiBase")();
  } catch (const std::exception& error) {
    decline("cannot load " + library_name() +
            ": install onnxruntime, or set OPWEAVE_ONNXRUNTIME to the library's path (" + error.what() + ")");
  }
}

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

/// Runs `work` on a thread of its own, and calls `stop` once the host wants the export to end.
template <class Work, class Stop>
OrtStatus* cancellable(Context& cx, Work work, Stop stop) {
  std::future<OrtStatus*> status = std::async(std::launch::async, work);
  while (status.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready) {
    if (cx.about(OPW_ABOUT_CANCELLED).is(1)) stop();
  }
  return status.get();
}

class Session {
 public:
  Session(Context& cx, const std::string& path, bool optimized, const Arg& libraries) {
    const OrtApiBase* base = load_library();
    name_ = std::string("onnxruntime ") + base->GetVersionString();
    api_ = base->GetApi(api_version);
    if (api_ == nullptr) decline(name_ + " is too old");
    check(api_->GetAllocatorWithDefaultOptions(&allocator_));
    environment_ = make(api_->ReleaseEnv, api_->CreateEnv, ORT_LOGGING_LEVEL_FATAL, "opweave");
    check(api_->DisableTelemetryEvents(environment_.get()));
    const auto options = make(api_->ReleaseSessionOptions, api_->CreateSessionOptions);
    if (!optimized) check(api_->SetSessionGraphOptimizationLevel(options.get(), ORT_DISABLE_ALL));
    check(api_->SetSessionLogSeverityLevel(options.get(), ORT_LOGGING_LEVEL_FATAL));
    // Sessions take turns with each other and with PyTorch, so an idle one must hold neither memory nor a processor.
    check(api_->DisableCpuMemArena(options.get()));
    check(api_->AddSessionConfigEntry(options.get(), "session.intra_op.allow_spinning", "0"));
    for (std::size_t i = 0; i < libraries.size(); ++i) {
      void* never_unloaded = nullptr;
      check(api_->RegisterCustomOpsLibrary(options.get(), std::string(libraries[i].as<std::string_view>()).c_str(),
                                           &never_unloaded));
    }
    constexpr std::uint32_t with_cancelled_loading = 22;
    const OrtApi* newer =
        std::strtol(std::strchr(base->GetVersionString(), '.') + 1, nullptr, 10) >= with_cancelled_loading
            ? base->GetApi(with_cancelled_loading)
            : nullptr;
    OrtSession* session = nullptr;
    check(cancellable(
        cx, [&] { return api_->CreateSession(environment_.get(), path.c_str(), options.get(), &session); },
        [&] {
          if (newer != nullptr) api_->ReleaseStatus(newer->SessionOptionsSetLoadCancellationFlag(options.get(), true));
        }));
    session_ = {session, api_->ReleaseSession};
  }

  /// `feeds` and the result are dicts of arrays, as OPW_ENTRY_VERIFIER describes.
  [[nodiscard]] Arg run(Context& cx, const Arg& feeds) const {
    std::vector<std::string> input_names;
    std::vector<Owned<OrtValue>> inputs;
    for (std::size_t i = 0; i + 1 < feeds.size(); i += 2) {
      input_names.emplace_back(feeds[i].as<std::string_view>());
      inputs.push_back(tensor_of(feeds[i + 1]));
    }
    const std::vector<std::string> names = output_names(session_.get());
    std::vector<const OrtValue*> raw_inputs;
    raw_inputs.reserve(inputs.size());
    for (const auto& input : inputs) raw_inputs.push_back(input.get());
    std::vector<OrtValue*> raw_outputs(names.size());
    const auto options = make(api_->ReleaseRunOptions, api_->CreateRunOptions);
    check(cancellable(
        cx,
        [&] {
          return api_->Run(session_.get(), options.get(), pointers_to(input_names).data(), raw_inputs.data(),
                           inputs.size(), pointers_to(names).data(), names.size(), raw_outputs.data());
        },
        [&] { api_->ReleaseStatus(api_->RunOptionsSetTerminate(options.get())); }));
    std::vector<Owned<OrtValue>> outputs;
    outputs.reserve(names.size());
    for (OrtValue* output : raw_outputs) outputs.emplace_back(output, api_->ReleaseValue);

    Args results;
    for (std::size_t i = 0; i < names.size(); ++i) {
      results.insert(results.end(), {Arg(names[i]), result_of(outputs[i].get())});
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

  Arg result_of(OrtValue* value) const {
    ONNXType type = ONNX_TYPE_UNKNOWN;
    check(api_->GetValueType(value, &type));
    if (type != ONNX_TYPE_SEQUENCE) return array_of(value);
    std::size_t count = 0;
    check(api_->GetValueCount(value, &count));
    Args arrays;
    for (std::size_t i = 0; i < count; ++i)
      arrays.push_back(
          array_of(make(api_->ReleaseValue, api_->GetValue, value, static_cast<int>(i), allocator_).get()));
    return arrays;
  }

  const OrtApi* api_ = nullptr;
  OrtAllocator* allocator_ = nullptr;
  std::string name_;
  Owned<OrtEnv> environment_{nullptr, nullptr};
  Owned<OrtSession> session_{nullptr, nullptr};
};

/// Those that are open, by the host's number for each.
class Sessions {
 public:
  Arg call(Context& cx, const std::string& path, const Arg& feeds, bool optimized, std::int64_t number,
           const Arg& options) {
    std::unique_lock lock(mutex_);
    if (feeds.is_none()) {
      open_.erase(number);
      return {};
    }
    std::optional<Session>& session = open_[number];  // only this thread uses that number
    lock.unlock();
    if (!session) session.emplace(cx, path, optimized, options.find("libraries"));
    return session->run(cx, feeds);
  }

 private:
  std::mutex mutex_;
  std::map<std::int64_t, std::optional<Session>> open_;
};

}  // namespace

OPWEAVE_PACK(pack, "onnxruntime") {
  pack.add(OPW_ENTRY_VERIFIER, "onnxruntime", {}, 2,
           [sessions = std::make_shared<Sessions>()](Context& cx, std::string_view path, const Arg& feeds,
                                                     bool optimized, std::int64_t number, const Arg& options) {
             return sessions->call(cx, std::string(path), feeds, optimized, number, options);
           });
}
