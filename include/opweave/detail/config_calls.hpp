// The functions of Config. Only config.hpp includes this.
#pragma once

#include <opweave/detail/bridge.hpp>

namespace opweave {
namespace detail {

template <class Visit>
void each_field(Is<Option> auto& option, Visit&& visit) {
  visit("key", option.key);
  visit("flag", option.flag);
  visit("value", option.value);
  visit("help", option.help);
}

template <class Visit>
void each_field(Is<Config> auto& config, Visit&& visit) {
  visit("opset", config.opset);
  visit("lowest_opset", config.lowest_opset);
  visit("packs", config.packs);
  visit("plugin_dirs", config.plugin_dirs);
  visit("disable", config.disable);
  visit("rules", config.rules);
  visit("profile", config.profile);
  visit("deny", config.deny);
  visit("program", config.program);
  visit("shapes", config.shapes);
  visit("dtypes", config.dtypes);
  visit("rename_inputs", config.rename_inputs);
  visit("rename_outputs", config.rename_outputs);
  visit("cut", config.cut);
  visit("expose", config.expose);
  visit("float16", config.float16);
  visit("keep_float32", config.keep_float32);
  visit("int32", config.int32);
  visit("metadata", config.metadata);
  visit("source_lines", config.source_lines);
  visit("external_data", config.external_data);
  visit("reports", config.reports);
  visit("detailed_report", config.detailed_report);
  visit("verify", config.verify);
  visit("verify_data", config.verify_data);
  visit("output", config.output);
  visit("runtime_checks", config.runtime_checks);
  visit("trust_remote_code", config.trust_remote_code);
  visit("report_paths", config.report_paths);
  visit("verify_rtol", config.verify_rtol);
  visit("verify_atol", config.verify_atol);
  visit("verify_cosine", config.verify_cosine);
  visit("keep_failed", config.keep_failed);
  visit("verify_libraries", config.verify_libraries);
  visit("pack_options", config.pack_options);
  visit("weights", config.weights);
  visit("initializers_as_inputs", config.initializers_as_inputs);
  visit("export_params", config.export_params);
  visit("state_outputs", config.state_outputs);
  visit("optimize", config.optimize);
  visit("rename_axes", config.rename_axes);
  visit("functions", config.functions);
  visit("external_data_suffix", config.external_data_suffix);
  visit("print_after", config.print_after);
  visit("quantize", config.quantize);
  visit("calibration", config.calibration);
  visit("file", config.file);
}

inline Config config_in(const Result& result) {
  if (opw_result_ok(result.get()) == 0) throw ConfigError(result_as<std::string>(result));
  return result_as<Config>(result);
}

}  // namespace detail

inline Config Config::load(const std::filesystem::path& file) {
  return detail::config_in(detail::invoke(nullptr, "load", file));
}

inline std::vector<Option> Config::options() {
  static const detail::Result table = detail::invoke(nullptr, "options");  // each Option points into it
  return detail::result_as<std::vector<Option>>(table);
}

inline void Config::set(std::string_view key, const std::vector<std::string>& values) {
  *this = detail::config_in(detail::invoke(nullptr, "set", *this, key, values));
}

}  // namespace opweave
