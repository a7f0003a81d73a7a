// What the exported model may hold: an opset's schemas, the packs' domains, and a profile.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <opweave/config.hpp>
#include <string>
#include <vector>

#include "ir/legality/profile.hpp"
#include "ir/onnx/graph.hpp"
#include "support/errors.hpp"

namespace onnx { class OpSchema; }

namespace opweave::impl {

struct Entry;

inline constexpr int lowest_opset = 9;
/// The newest opset that the linked onnx library knows. Which opsets can be written is for the packs to say.
int newest_known_opset();

/// The domain of those of ONNX's own operators that a pack declares. Like any other domain it is opaque to the passes,
/// until the last of them makes it the standard one.
inline constexpr std::string_view declared_standard_domain = "ai.onnx";

struct Deferral;

/// A set of dtypes.
struct DTypes {
  std::uint64_t bits = 0;

  [[nodiscard]] bool has(DType dtype) const { return (bits >> static_cast<unsigned>(dtype) & 1U) != 0; }
  void add(DType dtype) { bits |= std::uint64_t{1} << static_cast<unsigned>(dtype); }
};

/// An input or output of an ONNX operator.
struct Formal {
  std::string name;
  std::string type_variable;  ///< formals that share one have the same dtype, unless `heterogeneous`
  DTypes tensors;
  DTypes sequences;
  bool optional = false;
  bool variadic = false;
  bool heterogeneous = false;
  std::size_t least = 1;  ///< how many a variadic one takes at least
};

struct FormalAttribute {
  enum class Kind : std::uint8_t { integer, real, text, integers, reals, texts, tensor, graph, other };
  std::string name;
  Kind kind = Kind::other;
  bool required = false;
  std::optional<AttributeValue> fallback;  ///< the default of one of ONNX's own, if it is a number or a text
};

/// One version of an ONNX operator.
struct OperatorSchema {
  std::string domain;
  std::string op;
  int since = 0;
  std::vector<Formal> inputs;
  std::vector<Formal> outputs;
  std::vector<FormalAttribute> attributes;
  const onnx::OpSchema* definition = nullptr;  ///< of ONNX's own operators
  const Entry* entry = nullptr;                ///< of a pack's: its callback infers the outputs
  bool withdrawn = false;

  /// The formal that takes the input at `index`, or null.
  [[nodiscard]] const Formal* input(std::size_t index) const;
  [[nodiscard]] const Formal* output(std::size_t index) const;
  [[nodiscard]] const FormalAttribute* attribute(std::string_view name) const;
};

/// Parses the text of an OPW_ENTRY_TARGET_OPERATOR. Throws PluginError.
OperatorSchema parse_operator_schema(const std::string& domain, std::string_view signature);

/// A way to run a node in another dtype, with the same values.
struct Widening {
  std::vector<DType> inputs;   ///< what each is cast to; undefined to leave it
  std::vector<DType> outputs;  ///< what each is cast back to; undefined to leave it
  std::vector<Attribute> attributes;
};

/// Serves one export at a time: it loads schemas as they are needed.
class Target {
 public:
  Target(int opset, Profile profile);
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;
  ~Target();

  [[nodiscard]] int opset() const;
  [[nodiscard]] const Profile& profile() const;
  /// Adds an operator that a pack declares, unless an earlier call has. One of ONNX's own is left out if the onnx
  /// library knows that version.
  void declare(OperatorSchema schema);
  /// Notes that one of ONNX's own operators has changed in an opset that the onnx library does not know.
  void declare_changed(std::string_view op);
  /// The domain in which a rule's node of this operator is made.
  [[nodiscard]] std::string_view domain_for(std::string_view domain, std::string_view op) const;
  /// From now on the two checks of a node pass what `deferral` covers. It may be null.
  void defer(Deferral* deferral) const;

  /// The operator as the opset has it; if it comes later or is withdrawn, its nearest schema. Null if it is unknown.
  [[nodiscard]] const OperatorSchema* schema(std::string_view domain, std::string_view op) const;
  /// False for the nearest schema of an operator that the opset lacks.
  [[nodiscard]] bool is_available(const OperatorSchema& schema) const;
  /// The kind of an attribute in any schema of the operator, nearest first.
  [[nodiscard]] std::optional<FormalAttribute::Kind> attribute_kind(const OperatorSchema& schema,
                                                                    std::string_view name) const;

  /// Rewrites what this opset spells in only one way, such as negative axes before 11 or a later attribute that asks
  /// for the old behaviour, and sorts the attributes.
  void normalize(Node& node) const;
  /// Why the opset's schemas do not take `node`: it, or an attribute, an attribute's value or a dtype, belongs to
  /// another opset. Throws PluginError if no opset would take it in any dtype. Outputs' types count once they are
  /// allocated.
  [[nodiscard]] std::optional<Decline> check_schema(const Node& node, std::size_t outputs) const;
  /// Why the profile denies `node`, which fits its schema and is typed.
  [[nodiscard]] std::optional<Decline> check_profile(const Node& node) const;
  /// For a node that one of the checks refused: other dtypes that both would accept, in which no value can change.
  /// The node's outputs may be missing.
  [[nodiscard]] std::optional<Widening> widening(const Node& node, std::size_t outputs) const;
  /// The legality check, of every node and of the interface. Throws ExportError.
  void check_model(const Model& model) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Every version of an operator of ONNX's own domain, as (name, opset), in the linked onnx library.
std::vector<std::pair<std::string, int>> operator_versions();

}  // namespace opweave::impl
