// What an export has to say, as data.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace opweave {

/// The kinds of problem. Each has a stable, documented id.
enum class Diagnostic : std::uint8_t {
  bad_config,         ///< a mistake in the options, whatever the model
  missing_pack,       ///< a pack, or cover for the opset, is not there
  skipped_plugin,     ///< a library in a plugin folder could not be used
  faulty_pack,        ///< a pack threw, emitted an invalid node, gave the wrong type or ties with another
  unreadable_model,   ///< the input is missing, damaged or of another kind
  unknown_operator,   ///< no pack declares it
  no_rule,            ///< every rule for it was rejected
  blacklisted,        ///< its older rules are superseded, and there is no newer one
  unclear_write,      ///< a write whose reach cannot be told
  bad_interface,      ///< a size, name or cut that this model does not allow
  profile_violation,  ///< the graph as a whole breaks the profile
  limit_exceeded,     ///< a documented limit on size or nesting
  write_failed,
  verification_failed,
  cancelled,
  internal_error,
  // Warnings and notes
  rule_warning,      ///< something that a rule wants known, such as training mode
  shape_assumption,  ///< the program relies on something that the file cannot enforce
  state,             ///< a written buffer or input became an input and an output
  unused_input,
  not_compared,  ///< the model ran, but there were no values to compare with
  // Errors again
  rewrite_failed,  ///< a rewrite of the whole graph, such as quantization, cannot be done
};

enum class Severity : std::uint8_t { note, warning, error };

/// Why a rule did not lower a node.
enum class Loss : std::uint8_t {
  opset,         ///< it, or an ONNX operator that it emits, needs a higher opset
  blacklist,     ///< it is superseded, or emits an operator whose meaning has changed since
  schema,        ///< an argument does not fit the operator's schema, or a node does not fit ONNX's
  declined,      ///< it declined these arguments
  denied,        ///< it emits something that the profile denies
  switched_off,  ///< its pack is found but off, or the config switches it off
  outranked,     ///< an earlier rule won
};

struct RuleInfo {
  std::string op;  ///< with its overload
  std::string pack;
  int since = 0;
  bool built_in = false;
  std::string kind = "rule";  ///< or "expansion", "pattern" or "rewrite"
  std::string source;         ///< "FILE:LINE" of its code, if the pack tells that
};

struct Attempt {
  RuleInfo rule;
  Loss why = Loss::declined;
  std::string detail;
};

/// A place in the user's model. Any part may be missing.
struct Location {
  std::string node;
  std::string module_path;
  std::string file;
  int line = 0;
  std::string code;
};

struct Problem {
  Diagnostic id = Diagnostic::internal_error;
  Severity severity = Severity::error;
  std::string message;
  std::string op;
  std::string arguments;
  Location location;
  std::vector<Attempt> rules_tried;
  std::vector<std::string> next_steps;
};

/// An input or output of the ONNX model.
struct Port {
  std::string name;
  std::string dtype;
  std::vector<std::string> shape;  ///< numbers and names
};

/// How many nodes of one operator a pack's rules left in the model.
struct OperatorCount {
  std::string op;
  std::string pack;
  std::size_t count = 0;
};

/// How one source node was lowered. Recorded only on request.
struct Dispatch {
  std::string op;
  std::string arguments;
  Location location;
  RuleInfo rule;
  std::vector<Attempt> rules_tried;
  std::vector<std::string> became;  ///< the ONNX operators that are left of it
};

/// An output or inner value as the runtime computed it, beside the expected one.
struct Comparison {
  std::string name;
  std::string type;       ///< such as "f32[2, 10]"
  bool compared = false;  ///< false if there was nothing to compare with
  bool matches = false;
  double largest_error = 0;  ///< absolute
  std::string detail;        ///< how it differs
  double cosine = 1;         ///< the cosine similarity
};

/// A figure that a pack has measured, such as the error of a quantized weight.
struct Metric {
  std::string name;
  std::string subject;  ///< a weight, a layer or an output; empty for the whole model
  double value = 0;
};

struct Report {
  std::string model;
  int opset = 0;
  int ir_version = 0;
  std::vector<Problem> problems;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<OperatorCount> operators;
  std::vector<Dispatch> dispatches;
  std::vector<Comparison> comparisons;
  /// What the inputs must satisfy, such as "time <= 100".
  std::vector<std::string> conditions;
  std::string profile;
  /// Of the model and its data file together.
  std::uint64_t bytes = 0;
  std::vector<Metric> metrics;

  [[nodiscard]] bool ok() const {
    for (const Problem& problem : problems) {
      if (problem.severity == Severity::error) return false;
    }
    return true;
  }
};

}  // namespace opweave
