// A report as text. Names and paths from a model stay text in each form: control characters are escaped.
#pragma once

#include <opweave/detail/report_fields.hpp>
#include <opweave/report.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace opweave {

/// "OW006". A code never changes its meaning.
inline std::string_view code_of(Diagnostic diagnostic) { return opw_name_of("code", static_cast<int>(diagnostic)); }
/// "unknown-operator"
inline std::string_view name_of(Diagnostic diagnostic) {
  return opw_name_of("diagnostic", static_cast<int>(diagnostic));
}
inline std::string_view name_of(Severity severity) { return opw_name_of("severity", static_cast<int>(severity)); }
inline std::string_view name_of(Loss loss) { return opw_name_of("loss", static_cast<int>(loss)); }

struct TextStyle {
  /// Uses a terminal's escape codes.
  bool colour = false;
  /// Lists every place, instead of the first few for each operator.
  bool exhaustive = false;
};

/// "aten::gelu (opset18, since 20, built in)"
inline std::string to_text(const RuleInfo& rule) {
  return detail::result_as<std::string>(detail::invoke(nullptr, "rule_text", rule));
}
/// The rule, and why it was rejected.
inline std::string to_text(const Attempt& attempt) {
  return detail::result_as<std::string>(detail::invoke(nullptr, "attempt_text", attempt));
}
/// As a compiler would print them, grouped by operator. Empty if there are none.
inline std::string to_text(const std::vector<Problem>& problems, TextStyle style = {}) {
  return detail::result_as<std::string>(
      detail::invoke(nullptr, "problems_text", problems, style.colour, style.exhaustive));
}
/// The outcome of verification, then the problems.
inline std::string to_text(const Report& report, TextStyle style = {}) {
  return detail::result_as<std::string>(detail::invoke(nullptr, "report_text", report, style.colour, style.exhaustive));
}

}  // namespace opweave
