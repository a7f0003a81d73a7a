#include "exporter/config/check.hpp"

#include "support/errors.hpp"
#include "support/text.hpp"
#include "support/utf8.hpp"

namespace opweave::impl {

void require_utf8(const Config& config) {
  const auto require = [](std::string_view flag, const std::string& text) {
    if (is_utf8(text)) return;
    throw ExportError(Diagnostic::bad_config,
                      cat(flag, ": '", text, "' is not UTF-8, which ONNX requires; use a UTF-8 locale"));
  };
  for (const auto& [old_name, name] : config.rename_inputs) require("--rename-input", name);
  for (const auto& [old_name, name] : config.rename_outputs) require("--rename-output", name);
  for (const auto& [axis, name] : config.rename_axes) require("--rename-axis", name);
  for (const auto& [module, name] : config.functions) require("--function", name);
  for (const auto& [key, value] : config.metadata) require("--metadata", cat(key, '=', value));
  for (const auto& [input, sizes] : config.shapes) require("--shape", join(sizes, ","));
}

void apply_quantize(Config& config, bool verifies) {
  // Rounding every weight moves single elements far. What stays is the direction of an output.
  constexpr double least_cosine = 0.95;
  if (config.quantize.empty()) return;
  if (config.quantize == "static-int8" && config.calibration.empty()) {
    throw ExportError(Diagnostic::bad_config,
                      "--quantize static-int8 needs real inputs, to find the range of each activation: give an .npz "
                      "file or a folder of them with --calibration");
  }
  config.packs.emplace_back("quantize");
  config.pack_options["quantize.mode"] = config.quantize;
  if (verifies && !config.verify_cosine && !config.verify_rtol && !config.verify_atol)
    config.verify_cosine = least_cosine;
}

std::vector<Problem> idle_options(const Config& config, bool verifies) {
  std::vector<Problem> problems;
  const auto warn_if = [&](bool idle, std::string_view flag, std::string_view needed) {
    if (!idle) return;
    problems.push_back({.id = Diagnostic::bad_config,
                        .severity = Severity::warning,
                        .message = cat(flag, " has no effect without ", needed)});
  };
  warn_if(!config.float16 && !config.keep_float32.empty(), "--keep-float32", "--float16");
  warn_if(!verifies && config.verify_rtol, "--verify-rtol", "--verify or --verify-data");
  warn_if(!verifies && config.verify_atol, "--verify-atol", "--verify or --verify-data");
  warn_if(!verifies && config.verify_cosine, "--verify-cosine", "--verify or --verify-data");
  warn_if(!verifies && !config.verify_libraries.empty(), "--verify-library", "--verify or --verify-data");
  warn_if(!verifies && config.keep_failed, "--keep-failed", "--verify or --verify-data");
  return problems;
}

}  // namespace opweave::impl
