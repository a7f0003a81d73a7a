// host.h, on top of the C++ host API.
#include <opweave/host.h>

#include <opweave/render.hpp>

#include "core/plugins/context.hpp"
#include "exporter/config/load.hpp"
#include "exporter/host/state.hpp"
#include "support/json.hpp"

using namespace opweave;

struct opw_exporter {
  std::optional<Exporter> exporter;
  std::string mistake;  ///< in the config, if there is no exporter
};

struct opw_result {
  bool ok = false;
  std::string text;
  std::string json;
  std::vector<std::byte> model;
};

namespace {

[[noreturn]] void misused(const std::string& how) { throw impl::ExportError(Diagnostic::bad_config, how); }

const char* text(const char* given) {
  if (given == nullptr) misused("a name is null");
  return given;
}

template <class Handle>
auto& exporter_in(Handle* handle) {
  if (handle == nullptr || !handle->exporter) misused(handle != nullptr ? handle->mistake : "the exporter is null");
  return *handle->exporter;
}

/// `work` gets the report and the model to fill in.
template <class Work>
opw_result* result_of(Work&& work) noexcept {
  try {
    auto result = std::make_unique<opw_result>();
    Report report;
    impl::report_failures(report.problems, [&] { work(report, result->model); });
    result->ok = report.ok();
    result->text = to_text(report);
    result->json = impl::json_text(impl::json_of(report));
    return result.release();
  } catch (...) {
    return nullptr;
  }
}

template <class Change>
opw_result* result_of_change(Change&& change) noexcept {
  return result_of([&](Report& report, std::vector<std::byte>&) {
    if (const std::optional<Problem> problem = change()) report.problems.push_back(*problem);
  });
}

Source source_of(opw_request& request) {
  if (request.input_path != nullptr) return request.input_path;
  if (request.input_bytes != nullptr)
    return std::span(static_cast<const std::byte*>(request.input_bytes), request.input_length);
  if (request.build == nullptr) misused("the request has no model");
  const opw_callback read = [](void* data, opw_context* cx, const opw_value*, size_t, opw_value*) {
    const opw_request& asked = *static_cast<const opw_request*>(data);
    return asked.build(asked.data, &impl::host_api(), cx);
  };
  return HostPack{"host", [&request, read](const opw_api* api, opw_pack* pack) -> const char* {
                    const opw_entry entry{
                        .size = sizeof(opw_entry), .kind = OPW_ENTRY_READER, .callback = read, .data = &request};
                    return api->add(pack, &entry) == OPW_OK ? nullptr : "its reader was refused";
                  }};
}

Callbacks callbacks_of(const opw_request& request) {
  Callbacks callbacks;
  if (request.log != nullptr)
    callbacks.log = [&](std::string_view line) { request.log(request.data, std::string(line).c_str()); };
  if (request.progress != nullptr) {
    callbacks.progress = [&](std::uint64_t done, std::uint64_t total) { request.progress(request.data, done, total); };
  }
  if (request.cancelled != nullptr) callbacks.cancelled = [&] { return request.cancelled(request.data) != 0; };
  return callbacks;
}

}  // namespace

const char* opw_version() { return version(); }

opw_exporter* opw_exporter_create(const char* config) {
  try {
    auto handle = std::make_unique<opw_exporter>();
    try {
      const Config parsed = impl::parse_config(config != nullptr ? config : "", "config");
      handle->exporter.emplace(Catalog::discover(parsed), parsed);
    } catch (const ConfigError& error) {
      handle->mistake = error.what();
    }
    return handle.release();
  } catch (...) {
    return nullptr;
  }
}

void opw_exporter_destroy(opw_exporter* exporter) { delete exporter; }

opw_result* opw_exporter_add(opw_exporter* exporter, const opw_plugin* pack) {
  return result_of_change([&] {
    const opw_plugin whole = impl::sized_copy(pack);
    if (whole.describe == nullptr || whole.needs_version > OPW_ABI_VERSION)
      misused("the pack has no function, or needs a newer opweave");
    return exporter_in(exporter).add({text(whole.name), whole.describe});
  });
}

opw_result* opw_exporter_remove(opw_exporter* exporter, const char* pack) {
  return result_of_change([&] { return exporter_in(exporter).remove(text(pack)); });
}

opw_result* opw_exporter_disable(opw_exporter* exporter, const char* what) {
  return result_of_change([&] { return exporter_in(exporter).disable(text(what)); });
}

int opw_exporter_has_rule(const opw_exporter* exporter, const char* op) {
  try {
    return exporter_in(exporter).has_rule(text(op)) ? 1 : 0;
  } catch (...) {
    return 0;
  }
}

opw_result* opw_export(const opw_exporter* exporter, const opw_request* request) {
  return result_of([&](Report& report, std::vector<std::byte>& model) {
    opw_request whole = impl::sized_copy(request);
    const Destination output = whole.output_path != nullptr ? Destination(whole.output_path) : Destination(&model);
    report = exporter_in(exporter).run(source_of(whole), output, callbacks_of(whole));
  });
}

int opw_result_ok(const opw_result* result) { return result != nullptr && result->ok ? 1 : 0; }
const char* opw_result_text(const opw_result* result) {
  return result != nullptr ? result->text.c_str() : "out of memory";
}
const char* opw_result_json(const opw_result* result) { return result != nullptr ? result->json.c_str() : "null"; }

const void* opw_result_model(const opw_result* result, uint64_t* length) {
  const bool has_model = opw_result_ok(result) != 0 && !result->model.empty();
  if (length != nullptr) *length = has_model ? result->model.size() : 0;
  return has_model ? result->model.data() : nullptr;
}

void opw_result_destroy(opw_result* result) { delete result; }
