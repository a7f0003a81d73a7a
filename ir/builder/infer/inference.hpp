// What the handlers of shape inference share.
#pragma once

#include <initializer_list>
#include <unordered_map>

#include "ir/legality/target.hpp"
#include "ir/onnx/graph.hpp"
#include "ir/onnx/operands.hpp"

namespace opweave::impl::infer {

/// One node whose outputs are being typed. Their ranks are unknown until a handler sets them.
struct Inference {
  Node& node;
  Symbols& symbols;
  int since;  ///< the version of the operator's form
  std::vector<SizeFact>* facts = nullptr;

  /// Null if the input is left out or its rank is unknown.
  [[nodiscard]] const Dims* dims(std::size_t input) const;
  /// Of the first input, for handlers that need its rank. Throws PluginError if that is below `least`.
  [[nodiscard]] const Dims& first(std::size_t least = 0) const;
  /// The sizes of an input that must have this rank.
  [[nodiscard]] Dims of_rank(std::size_t input, std::size_t rank) const;
  /// The elements of an input of rank 1; unknown ones if only their number is known.
  [[nodiscard]] std::optional<Dims> elements(std::size_t input) const;
  /// The element of an input that has only one.
  [[nodiscard]] std::optional<Sym> element(std::size_t input) const;
  /// The attribute "axis", counted from the front.
  [[nodiscard]] std::size_t axis(std::int64_t fallback, std::size_t rank) const;

  [[nodiscard]] Sym unknown() const { return symbols.unknown(); }
  [[nodiscard]] Sym or_unknown(std::optional<Sym> size) const { return size ? *size : unknown(); }
  [[nodiscard]] Dims unknowns(std::size_t count) const;
  /// A size that depends on the data, and is at most `most`.
  [[nodiscard]] Sym up_to(Sym most) const;
  /// The node fails unless the comparison holds.
  void needs(Sym a, Formula::Op comparison, Sym b) const;
  void note(SizeFact::Kind kind, Sym a, Formula::Op comparison, Sym b) const;
  /// The more telling of two sizes that must be equal.
  [[nodiscard]] Sym same(Sym a, Sym b) const;
  [[nodiscard]] Sym broadcast(Sym a, Sym b) const;
  [[nodiscard]] Dims broadcast(const Dims& a, const Dims& b) const;
  /// What holds for a value that may have either type.
  [[nodiscard]] Type either(const Type& a, const Type& b) const;

  /// Does nothing if the node lacks that output.
  void set(Dims dims, std::size_t output = 0) const;
  [[nodiscard]] Type& type(std::size_t output = 0) const { return node.outputs[output]->type; }
  /// Throws PluginError.
  [[noreturn]] void fail(std::string_view why) const;
};

class Handlers {
 public:
  using Function = void (*)(const Inference&);
  struct Handler {
    Function function;
    bool needs_rank;
  };

  /// A handler that runs only if the rank of the first input is known.
  void ranked(std::initializer_list<std::string_view> ops, Function function) { add(ops, {function, true}); }
  void always(std::initializer_list<std::string_view> ops, Function function) { add(ops, {function, false}); }
  [[nodiscard]] const Handler* find(std::string_view op) const;

 private:
  void add(std::initializer_list<std::string_view> ops, Handler handler);

  std::unordered_map<std::string_view, Handler> by_op_;
};

void add_elementwise(Handlers& handlers);
void add_shape(Handlers& handlers);
void add_indexing(Handlers& handlers);
void add_reductions(Handlers& handlers);
void add_nn(Handlers& handlers);
void add_control(Handlers& handlers);

/// Asks the onnx library, for an operator with no handler.
void ask_onnx(const Inference& in, const onnx::OpSchema& schema);
/// Sets the `sizes` of a typed node's outputs.
void propagate_sizes(Node& node);

}  // namespace opweave::impl::infer
