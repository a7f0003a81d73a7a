// The functions of Catalog and Exporter. Only opweave.hpp includes this.
#pragma once

#include <algorithm>
#include <opweave/detail/report_fields.hpp>

namespace opweave {
namespace detail {

template <class Visit>
void each_field(Is<PackInfo> auto& pack, Visit&& visit) {
  visit("name", pack.name);
  visit("path", pack.path);
  visit("kind", pack.kind);
  visit("first_opset", pack.first_opset);
  visit("last_opset", pack.last_opset);
  visit("rules", pack.rules);
  visit("built_in", pack.built_in);
  visit("on", pack.on);
  visit("version", pack.version);
  visit("hidden", pack.hidden);
}

template <class Visit>
void each_field(Is<OperatorInfo> auto& op, Visit&& visit) {
  visit("name", op.name);
  visit("schema", op.schema);
  visit("pack", op.pack);
  visit("rules", op.rules);
  visit("excluded", op.excluded);
}

template <class Visit>
void each_field(Is<OpsetOutcome> auto& outcome, Visit&& visit) {
  visit("opset", outcome.opset);
  visit("blockers", outcome.blockers);
}

template <class Visit>
void each_field(Is<Inspection> auto& inspection, Visit&& visit) {
  visit("model", inspection.model);
  visit("problems", inspection.problems);
  visit("inputs", inspection.inputs);
  visit("outputs", inspection.outputs);
  visit("operators", inspection.operators);
  visit("opsets", inspection.opsets);
}

/// Runs the host's code for the library, which no exception may reach. Gives the exception's text, if there is one.
template <class Work>
std::optional<std::string> failure_of(Work&& work) {
  try {
    work();
    return std::nullopt;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "a callback threw something that is not a std::exception";
  }
}

class PackAdapter {
 public:
  explicit PackAdapter(const HostPack& pack) : pack_(pack), raw_{pack.name.c_str(), describe, this} {}
  PackAdapter(const PackAdapter&) = delete;
  PackAdapter& operator=(const PackAdapter&) = delete;
  ~PackAdapter() = default;

  [[nodiscard]] const opw_host_pack* raw() const { return &raw_; }

 private:
  static const char* describe(void* data, const opw_api* api, opw_pack* handle) {
    PackAdapter& self = *static_cast<PackAdapter*>(data);
    const char* problem = nullptr;
    self.failure_ = failure_of([&] { problem = self.pack_.describe(api, handle); });
    return self.failure_ ? self.failure_->c_str() : problem;
  }

  const HostPack& pack_;
  opw_host_pack raw_;
  std::optional<std::string> failure_;
};

/// A callback that throws cancels the run.
struct CallbackAdapter {
  const Callbacks& callbacks;
  std::optional<std::string> failure;

  template <class Work>
  static void call(void* data, Work&& work) {
    CallbackAdapter& self = *static_cast<CallbackAdapter*>(data);
    if (!self.failure) self.failure = failure_of([&] { work(self.callbacks); });
  }

  opw_request request() {
    opw_request made{};
    made.size = sizeof(made);
    made.data = this;
    if (callbacks.log)
      made.log = [](void* data, const char* line) { call(data, [&](const Callbacks& all) { all.log(line); }); };
    if (callbacks.print)
      made.print = [](void* data, const char* text) { call(data, [&](const Callbacks& all) { all.print(text); }); };
    if (callbacks.log_with_level) {
      made.log_with_level = [](void* data, opw_log_level level, const char* line) {
        call(data, [&](const Callbacks& all) { all.log_with_level(static_cast<LogLevel>(level), line); });
      };
    }
    if (callbacks.progress) {
      made.progress = [](void* data, std::uint64_t done, std::uint64_t total) {
        call(data, [&](const Callbacks& all) { all.progress(done, total); });
      };
    }
    made.cancelled = [](void* data) {
      bool cancelled = true;
      call(data, [&](const Callbacks& all) { cancelled = all.cancelled && all.cancelled(); });
      return cancelled ? 1 : 0;
    };
    return made;
  }
};

}  // namespace detail

inline Catalog::Catalog() : shared_(std::make_shared<Shared>(Shared{detail::invoke(nullptr, "catalog"), {}})) {}

inline Catalog Catalog::discover(const Config& config) {
  Catalog catalog;
  catalog.shared_->problems =
      detail::result_as<std::vector<Problem>>(detail::invoke(catalog.shared_->object.get(), "discover", config));
  return catalog;
}

inline void Catalog::scan(const std::filesystem::path& path) {
  shared_->problems = detail::result_as<std::vector<Problem>>(detail::invoke(shared_->object.get(), "scan", path));
}

inline const std::vector<Problem>& Catalog::problems() const { return shared_->problems; }

inline std::vector<Problem> Catalog::check(const std::filesystem::path& library) const {
  return detail::result_as<std::vector<Problem>>(detail::invoke(shared_->object.get(), "check", library));
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): as release 0.1.0 has it
inline Exporter::Exporter(const Catalog& catalog, Config config)
    : object_(detail::invoke(catalog.shared_->object.get(), "exporter", config)) {}

inline std::vector<Problem> Exporter::problems() const {
  return detail::result_as<std::vector<Problem>>(detail::invoke(object_.get(), "problems"));
}

inline std::vector<PackInfo> Exporter::packs() const {
  return detail::result_as<std::vector<PackInfo>>(detail::invoke(object_.get(), "packs"));
}

inline std::vector<OperatorInfo> Exporter::operators() const {
  return detail::result_as<std::vector<OperatorInfo>>(detail::invoke(object_.get(), "operators"));
}

inline bool Exporter::has_rule(std::string_view op) const {
  return detail::result_as<bool>(detail::invoke(object_.get(), "has_rule", op));
}

inline std::optional<Problem> Exporter::add(const HostPack& pack) {
  detail::PackAdapter adapter(pack);  // NOLINT(misc-const-correctness): the library calls back into it
  return detail::result_as<std::optional<Problem>>(detail::invoke(object_.get(), "add", adapter.raw()));
}

inline std::optional<Problem> Exporter::remove(std::string_view pack) {
  return detail::result_as<std::optional<Problem>>(detail::invoke(object_.get(), "remove", pack));
}

inline std::optional<Problem> Exporter::disable(const std::string& what) {
  return detail::result_as<std::optional<Problem>>(detail::invoke(object_.get(), "disable", what));
}

inline Report Exporter::run(const Source& model, const Destination& output, const Callbacks& callbacks) const {
  const auto failed = [](Diagnostic id, std::string message) {
    Report report;
    report.problems.emplace_back().id = id;
    report.problems.back().message = std::move(message);
    return report;
  };
  detail::CallbackAdapter adapter{callbacks, {}};
  opw_request request = adapter.request();
  std::optional<detail::PackAdapter> builder;
  if (const auto* path = std::get_if<std::filesystem::path>(&model)) request.input_path = path->c_str();
  if (const auto* pack = std::get_if<HostPack>(&model)) builder.emplace(*pack);
  if (const auto* bytes = std::get_if<std::span<const std::byte>>(&model)) {
    request.input_bytes = bytes->empty() ? static_cast<const void*>("") : bytes->data();
    request.input_length = bytes->size();
  }
  if (const auto* path = std::get_if<std::filesystem::path>(&output)) request.output_path = path->c_str();
  std::vector<std::byte>* const* memory = std::get_if<std::vector<std::byte>*>(&output);
  if (memory != nullptr && *memory == nullptr) return failed(Diagnostic::write_failed, "the output is null");

  const detail::Result result = detail::invoke(object_.get(), "run", &request, builder ? builder->raw() : nullptr);
  if (opw_result_ok(result.get()) == 0)
    return failed(Diagnostic::internal_error, detail::result_as<std::string>(result));
  auto report = detail::result_as<Report>(result);
  for (Problem& problem : report.problems) {
    if (adapter.failure && problem.id == Diagnostic::cancelled)
      problem = failed(Diagnostic::internal_error, *adapter.failure).problems.front();
  }
  std::uint64_t length = 0;
  const auto* first = static_cast<const std::byte*>(opw_result_model(result.get(), &length));
  if (memory != nullptr && report.ok()) (*memory)->assign(first, first + length);
  return report;
}

inline Inspection Exporter::inspect(const std::filesystem::path& model) const {
  return detail::result_as<Inspection>(detail::invoke(object_.get(), "inspect", model));
}

inline Report Exporter::explain(const std::filesystem::path& model) const {
  return detail::result_as<Report>(detail::invoke(object_.get(), "explain", model));
}

}  // namespace opweave
