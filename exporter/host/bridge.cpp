// The library's end of <opweave/detail/bridge.hpp>.
#include <map>

#include "core/plugins/context.hpp"
#include "exporter/config/load.hpp"
#include "exporter/config/options.hpp"
#include "exporter/host/c_types.hpp"
#include "exporter/host/export_run.hpp"
#include "exporter/report/diagnostics.hpp"
#include "exporter/report/terminal.hpp"

namespace opweave::impl {
namespace {

struct BridgeCall {
  opw_result* object;
  Data arguments;
  opw_result& result;

  template <class T>
  [[nodiscard]] T argument(std::size_t index) const {
    T value{};
    if (index < arguments.size()) detail::Decoder()(arguments[index], value);
    return value;
  }
  template <class T>
  [[nodiscard]] T& self() const {
    if (object == nullptr) throw std::logic_error("the object was moved away");
    return std::get<T>(object->object);
  }
  [[nodiscard]] FoundPlugins& catalog() const { return self<FoundPlugins>(); }
  [[nodiscard]] ExporterState& exporter() const { return self<ExporterState>(); }
  [[nodiscard]] std::string text() const { return argument<std::string>(0); }
  [[nodiscard]] TextStyle style() const { return {argument<bool>(1), argument<bool>(2)}; }
  template <class T>
  void give(const T& value) const {
    result.value = result.encoder(value);
  }
};

HostPack host_pack_of(const opw_host_pack& pack) {
  return {pack.name, [&pack](const opw_api* api, opw_pack* handle) { return pack.describe(pack.data, api, handle); }};
}

void run_request(const BridgeCall& call) {
  opw_request request = sized_copy(call.argument<const opw_request*>(0));
  const auto* builder = call.argument<const opw_host_pack*>(1);
  const Destination output =
      request.output_path != nullptr ? Destination(request.output_path) : Destination(&call.result.model);
  call.give(run_export(call.exporter(), builder != nullptr ? host_pack_of(*builder) : source_of(request), output,
                       callbacks_of(request)));
}

void set_config_option(const BridgeCall& call) {
  auto config = call.argument<Config>(0);
  set_option(config, call.argument<std::string>(1), call.argument<std::vector<std::string>>(2));
  call.give(config);
}

void list_options(const BridgeCall& call) {
  std::vector<Option> options;
  for (const OptionEntry& entry : option_table()) options.push_back(entry.option);
  call.give(options);
}

using Function = void (*)(const BridgeCall&);

const std::map<std::string_view, Function>& bridge_functions() {
  using Call = const BridgeCall&;
  static const std::map<std::string_view, Function> table{
      {"load", [](Call call) { call.give(load_config(call.text())); }},
      {"set", set_config_option},
      {"options", list_options},
      {"catalog", [](Call call) { call.result.object = FoundPlugins(); }},
      {"discover", [](Call call) { call.give((call.catalog() = discover(call.argument<Config>(0))).problems); }},
      {"scan",
       [](Call call) {
         call.catalog().scan(call.text());
         call.give(call.catalog().problems);
       }},
      {"check", [](Call call) { call.give(check_library(call.catalog(), call.text())); }},
      {"exporter", [](Call call) { call.result.object = make_exporter(call.catalog(), call.argument<Config>(0)); }},
      {"problems", [](Call call) { call.give(call.exporter().problems); }},
      {"packs", [](Call call) { call.give(list_packs(call.exporter())); }},
      {"operators", [](Call call) { call.give(list_operators(call.exporter())); }},
      {"has_rule", [](Call call) { call.give(has_rule(call.exporter(), call.text())); }},
      {"add",
       [](Call call) { call.give(add_pack(call.exporter(), host_pack_of(*call.argument<const opw_host_pack*>(0)))); }},
      {"remove", [](Call call) { call.give(remove_pack(call.exporter(), call.text())); }},
      {"disable", [](Call call) { call.give(disable(call.exporter(), call.text())); }},
      {"run", run_request},
      {"inspect", [](Call call) { call.give(inspect(call.exporter(), std::filesystem::path(call.text()))); }},
      {"explain", [](Call call) { call.give(explain(call.exporter(), std::filesystem::path(call.text()))); }},
      {"rule_text", [](Call call) { call.give(rule_text(call.argument<RuleInfo>(0))); }},
      {"attempt_text", [](Call call) { call.give(attempt_text(call.argument<Attempt>(0))); }},
      {"problems_text",
       [](Call call) { call.give(problems_text(call.argument<std::vector<Problem>>(0), call.style())); }},
      {"report_text", [](Call call) { call.give(report_text(call.argument<Report>(0), call.style())); }},
  };
  return table;
}

}  // namespace
}  // namespace opweave::impl

opw_result* opw_invoke(opw_result* object, const char* function, opw_value arguments) {
  using namespace opweave::impl;
  try {
    auto result = std::make_unique<opw_result>();
    try {
      bridge_functions().at(function)({object, items_of(arguments), *result});
      result->ok = true;
    } catch (const std::exception& error) {
      result->value = result->encoder(std::string_view(error.what()));
    }
    return result.release();
  } catch (...) {
    return nullptr;
  }
}

opw_value opw_result_value(const opw_result* result) { return result != nullptr ? result->value : opw_value{}; }

const char* opw_name_of(const char* enumeration, int value) {
  using namespace opweave;
  const std::string_view which = enumeration;
  // Each is a string literal, and so ends with a NUL.
  // NOLINTBEGIN(bugprone-suspicious-stringview-data-usage)
  if (which == "severity") return impl::severity_name(static_cast<Severity>(value)).data();
  if (which == "loss") return impl::loss_name(static_cast<Loss>(value)).data();
  const impl::DiagnosticFacts& facts = impl::facts_of(static_cast<Diagnostic>(value));
  return which == "code" ? facts.id.data() : facts.name.data();
  // NOLINTEND(bugprone-suspicious-stringview-data-usage)
}
