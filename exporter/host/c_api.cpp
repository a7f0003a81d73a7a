// host.h
#include <opweave/host.h>

#include "core/plugins/activity.hpp"
#include "core/plugins/context.hpp"
#include "exporter/config/load.hpp"
#include "exporter/host/c_types.hpp"
#include "exporter/host/export_run.hpp"
#include "exporter/report/terminal.hpp"
#include "support/json.hpp"

struct opw_exporter {
  std::optional<opweave::impl::ExporterState> state;
  std::string mistake;  ///< in the config, if there is no state
};

namespace opweave::impl {
namespace {

[[noreturn]] void misused(const std::string& how) { throw ExportError(Diagnostic::bad_config, how); }

const char* given_text(const char* given) {
  if (given == nullptr) misused("a name is null");
  return given;
}

template <class Handle>
auto& state_in(Handle* handle) {
  if (handle == nullptr || !handle->state) misused(handle != nullptr ? handle->mistake : "the exporter is null");
  return *handle->state;
}

/// `work` gets the report and the result to fill in. Unless it sets the JSON, that is the report's.
template <class Work>
opw_result* result_of(Work&& work) noexcept {
  try {
    auto result = std::make_unique<opw_result>();
    Report report;
    report_failures(report.problems, [&] { work(report, *result); });
    result->ok = report.ok();
    result->text = report_text(report);
    if (result->json.empty()) result->json = json_text(json_of(report));
    return result.release();
  } catch (...) {
    return nullptr;
  }
}

template <class Change>
opw_result* result_of_change(Change&& change) noexcept {
  return result_of([&](Report& report, opw_result&) {
    if (const std::optional<Problem> problem = change()) report.problems.push_back(*problem);
  });
}

template <class List>
opw_result* result_of_listing(const opw_exporter* exporter, List list) noexcept {
  return result_of([&](Report& report, opw_result& result) {
    report.problems = state_in(exporter).problems;
    result.json = json_text(json_of(list(state_in(exporter))));
  });
}

ExporterState with_options(const ExporterState& exporter, const char* options) {
  try {
    Config config = parse_config(options, "options", exporter.requested);
    const bool searches_again =
        config.plugin_dirs != exporter.requested.plugin_dirs || config.disable != exporter.requested.disable;
    FoundPlugins catalog = searches_again ? discover(config) : exporter.catalog;
    return make_exporter(std::move(catalog), std::move(config), exporter.host_packs);
  } catch (const ConfigError& error) {
    misused(error.what());
  }
}

/// `work` gets the exporter with the request's options, the whole request, the report and the result.
template <class Work>
opw_result* result_of_request(const opw_exporter* exporter, const opw_request* request, Work&& work) noexcept {
  return result_of([&](Report& report, opw_result& result) {
    opw_request whole = sized_copy(request);
    if (whole.options == nullptr) return work(state_in(exporter), whole, report, result);
    return work(with_options(state_in(exporter), whole.options), whole, report, result);
  });
}

}  // namespace

Source source_of(opw_request& request) {
  if (request.input_path != nullptr) return request.input_path;
  if (request.input_bytes != nullptr)
    return std::span(static_cast<const std::byte*>(request.input_bytes), request.input_length);
  if (request.build == nullptr) misused("the request has no model");
  const opw_callback read = [](void* data, opw_context* cx, const opw_value*, size_t, opw_value*) {
    const opw_request& asked = *static_cast<const opw_request*>(data);
    return asked.build(asked.data, &host_api(), cx);
  };
  return HostPack{"host", [&request, read](const opw_api* api, opw_pack* pack) -> const char* {
                    const opw_entry entry{
                        .size = sizeof(opw_entry), .kind = OPW_ENTRY_READER, .callback = read, .data = &request};
                    return api->add(pack, &entry) == OPW_OK ? nullptr : "its reader was refused";
                  }};
}

Callbacks callbacks_of(const opw_request& request) {
  Callbacks callbacks;
  if (request.log != nullptr || request.log_with_level != nullptr) {
    callbacks.log_with_level = [&](LogLevel level, std::string_view text) {
      const std::string line(text);
      if (request.log != nullptr && level <= LogLevel::info) request.log(request.data, line.c_str());
      if (request.log_with_level != nullptr)
        request.log_with_level(request.data, static_cast<opw_log_level>(level), line.c_str());
    };
  }
  if (request.print != nullptr)
    callbacks.print = [&](std::string_view text) { request.print(request.data, std::string(text).c_str()); };
  if (request.progress != nullptr) {
    callbacks.progress = [&](std::uint64_t done, std::uint64_t total) { request.progress(request.data, done, total); };
  }
  if (request.cancelled != nullptr) callbacks.cancelled = [&] { return request.cancelled(request.data) != 0; };
  return callbacks;
}

}  // namespace opweave::impl

using namespace opweave;
using namespace opweave::impl;

extern "C" {

const char* opw_version() { return OPWEAVE_VERSION; }

opw_exporter* opw_exporter_create(const char* config) {
  try {
    auto handle = std::make_unique<opw_exporter>();
    try {
      const Config parsed = parse_config(config != nullptr ? config : "", "config");
      handle->state = make_exporter(discover(parsed), parsed);
    } catch (const ConfigError& error) {
      handle->mistake = error.what();
    }
    return handle.release();
  } catch (...) {
    return nullptr;
  }
}

void opw_exporter_destroy(opw_exporter* exporter) { delete exporter; }

opw_result* opw_exporter_problems(const opw_exporter* exporter) {
  return result_of([&](Report& report, opw_result&) { report.problems = state_in(exporter).problems; });
}

opw_result* opw_exporter_packs(const opw_exporter* exporter) { return result_of_listing(exporter, list_packs); }

opw_result* opw_exporter_operators(const opw_exporter* exporter) { return result_of_listing(exporter, list_operators); }

opw_result* opw_exporter_check(const opw_exporter* exporter, const char* path) {
  return result_of([&](Report& report, opw_result&) {
    report.problems = check_library(state_in(exporter).catalog, given_text(path));
  });
}

opw_result* opw_exporter_add(opw_exporter* exporter, const opw_plugin* pack) {
  return result_of_change([&] {
    const opw_plugin whole = sized_copy(pack);
    if (whole.describe == nullptr || whole.needs_version > OPW_ABI_VERSION)
      misused("the pack has no function, or needs a newer opweave");
    return add_pack(state_in(exporter), {given_text(whole.name), whole.describe});
  });
}

opw_result* opw_exporter_remove(opw_exporter* exporter, const char* pack) {
  return result_of_change([&] { return remove_pack(state_in(exporter), given_text(pack)); });
}

opw_result* opw_exporter_disable(opw_exporter* exporter, const char* what) {
  return result_of_change([&] { return disable(state_in(exporter), given_text(what)); });
}

int opw_exporter_has_rule(const opw_exporter* exporter, const char* op) {
  try {
    return has_rule(state_in(exporter), given_text(op)) ? 1 : 0;
  } catch (...) {
    return 0;
  }
}

opw_result* opw_export(const opw_exporter* exporter, const opw_request* request) {
  return result_of_request(
      exporter, request, [](const ExporterState& state, opw_request& whole, Report& report, opw_result& result) {
        const Destination output =
            whole.output_path != nullptr ? Destination(whole.output_path) : Destination(&result.model);
        report = run_export(state, source_of(whole), output, callbacks_of(whole));
      });
}

opw_result* opw_inspect(const opw_exporter* exporter, const opw_request* request) {
  return result_of_request(exporter, request,
                           [](const ExporterState& state, opw_request& whole, Report& report, opw_result& result) {
                             const Inspection inspection = inspect(state, source_of(whole), callbacks_of(whole));
                             report.problems = inspection.problems;
                             result.json = json_text(json_of(inspection));
                           });
}

opw_result* opw_explain(const opw_exporter* exporter, const opw_request* request) {
  return result_of_request(exporter, request,
                           [](const ExporterState& state, opw_request& whole, Report& report, opw_result&) {
                             report = explain(state, source_of(whole), callbacks_of(whole));
                           });
}

const char* opw_running_plugin(const char** op) {
  const Activity* activity = Activity::current();
  if (op != nullptr) *op = activity != nullptr ? activity->op : "";
  return activity != nullptr ? activity->plugin : nullptr;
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

}  // extern "C"
