// The one-line language in which a profile, or `--deny`, picks out nodes: "Resize mode=cubic T!=f32".
#pragma once

#include "ir/legality/target.hpp"

namespace opweave::impl {

/// KEY=A,B or KEY!=A,B. The key may be followed by "[2]" for one element, or by ".shape[2]" for one size.
struct Qualifier {
  std::string key;
  bool negated = false;
  std::vector<std::string> values;
  std::optional<std::size_t> index;
  bool of_shape = false;
};

/// A line of `allow` or `deny`: the nodes of an operator for which all conditions hold.
struct Clause {
  std::string op;  ///< with its domain unless that is ONNX's own; or "DOMAIN::*", or "*"
  std::vector<Qualifier> conditions;
  std::string reason;
  bool by_user = false;
};

using Clauses = std::multimap<std::string, Clause, std::less<>>;

struct Denials {
  Clauses by_op;
  /// If there is a list, every node that fits none of its clauses is denied.
  std::optional<Clauses> allowed;
};

/// What an input or output can be, besides of a dtype.
inline constexpr std::string_view operand_states =
    "absent broadcast computed constant data-dependent negative scalar small";

/// "13", "9-12" or "22-".
struct Span {
  std::int64_t first;
  std::int64_t last;
};
std::optional<Span> parse_span(std::string_view text);
std::optional<float> parse_real(std::string_view text);

/// One for each of the operators that `text` starts with. Throws ExportError.
std::vector<Clause> parse_clauses(std::string_view text);
/// Holds the names and values in a clause against ONNX's schemas, which it has to load, or against the schema that a
/// pack has `declared`. Throws ExportError.
void validate(const Clause& clause, const OperatorSchema* declared = nullptr);

/// If `denial` covers `node`: what about the node does it, such as " for f64".
std::optional<std::string> match(const Clause& denial, const Node& node, const OperatorSchema& schema, int opset);
/// If `node` breaks a condition of `allowed`: what about the node does it.
std::optional<std::string> mismatch(const Clause& allowed, const Node& node, const OperatorSchema& schema, int opset);

}  // namespace opweave::impl
