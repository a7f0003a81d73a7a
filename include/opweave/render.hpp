// A report as text. Names and paths from a model stay text in each form: control characters are escaped.
#pragma once

#include <opweave/abi.h>

#include <opweave/report.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace opweave {

/// "OW006". A code never changes its meaning.
OPW_EXPORT std::string_view code_of(Diagnostic diagnostic);
/// "unknown-operator"
OPW_EXPORT std::string_view name_of(Diagnostic diagnostic);
OPW_EXPORT std::string_view name_of(Severity severity);
OPW_EXPORT std::string_view name_of(Loss loss);

struct TextStyle {
  /// Uses a terminal's escape codes.
  bool colour = false;
  /// Lists every place, instead of the first few for each operator.
  bool exhaustive = false;
};

/// "aten::gelu (opset18, since 20, built in)"
OPW_EXPORT std::string to_text(const RuleInfo& rule);
/// The rule, and why it was rejected.
OPW_EXPORT std::string to_text(const Attempt& attempt);
/// As a compiler would print them, grouped by operator. Empty if there are none.
OPW_EXPORT std::string to_text(const std::vector<Problem>& problems, TextStyle style = {});
/// The outcome of verification, then the problems.
OPW_EXPORT std::string to_text(const Report& report, TextStyle style = {});

}  // namespace opweave
