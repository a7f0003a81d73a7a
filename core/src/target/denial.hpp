// The one-line language in which a profile, or `--deny`, rules nodes out: "Resize mode=cubic T!=f32".
#pragma once

#include <set>

#include "target/target.hpp"

namespace opweave::core {

/// KEY=A,B or KEY!=A,B.
struct Condition {
  std::string key;
  bool negated = false;
  std::vector<std::string> values;
};

/// Rules out the nodes of an operator for which all conditions hold.
struct Denial {
  std::string op;  ///< with its domain, or "*"
  std::vector<Condition> conditions;
  std::string reason;
  bool by_user = false;
};

struct Denials {
  std::multimap<std::string, Denial, std::less<>> by_op;
  /// If there is a list, ONNX's other operators are denied.
  std::optional<std::set<std::string, std::less<>>> allowed;
};

/// "13", "9-12" or "22-".
struct Span {
  std::int64_t first;
  std::int64_t last;
};
std::optional<Span> parse_span(std::string_view text);

/// These three throw Stop.
Denial parse_denial(std::string_view text);
/// Holds the names in a denial against ONNX's schemas, which it has to load.
void validate(const Denial& denial);
void validate_operator(std::string_view op);

/// If `denial` covers `node`: what about the node does it, such as " for f64".
std::optional<std::string> match(const Denial& denial, const Node& node, const OperatorForm& form, int opset);

}  // namespace opweave::core
