// The context that a rule, an expansion, a rewrite or a target operator's inference runs in.
#pragma once

#include "core/dispatch/dispatcher.hpp"
#include "core/plugins/context.hpp"

namespace opweave::impl {

class RuleContext : public opw_context {
 public:
  /// `direct`: the rule lowers the current node itself, and not a call by another rule.
  RuleContext(Dispatcher& dispatcher, const Entry& entry, bool direct);
  RuleContext(Dispatcher& dispatcher, const Entry& entry, const Node& subject, std::size_t outputs);

  void warn(std::string_view text) override;
  Datum about(opw_question question, const Datum& subject) override;
  RecordedType type_of(const Datum& value) override;
  opw_type raw_type_of(const Datum& value) override;
  Sym size_of_tensor(const Datum& tensor) override;
  std::vector<Datum> emit(std::string_view op, Data inputs, const Datum& attributes, std::size_t outputs) override;
  Datum emit_opaque(std::string_view op, int version, Data inputs, const Datum& attributes, Data output_types) override;
  Datum call(std::string_view op, Data arguments, const Datum& keywords) override;
  Datum to_tensor(const Datum& value, DType dtype) override;
  Datum constant(DType dtype, Data shape, const void* bytes) override;
  void assume_shape(const Datum& tensor, Data shape) override;
  Datum lower_block(const Datum& source_block, Data arguments) override;
  Datum open_graph(Data input_types) override;
  Datum close_graph(const Datum& outputs) override;
  void require(const Datum& condition, std::string_view text) override;
  void compares(const Datum& comparison, bool must_hold) override;
  Datum mark() override;
  void roll_back(const Datum& point) override;
  opw_storage read_constant(const Datum& tensor, DType dtype, const Datum& order) override;
  Datum lazy_constant(const opw_storage& storage, const opw_type& type) override;

  Dispatcher& dispatcher() { return dispatcher_; }
  /// A node as OPW_ABOUT_USES has it. Null stands for a graph's output.
  Datum described(const Node* onnx_node);

 private:
  /// For a question about a tensor. A rewrite may ask about one in any subgraph.
  const Value* inspected(const Datum& tensor);
  Datum neighbours(opw_question question, const Value& value);
  Datum elements_of(const Datum& tensor);
  Type usable_type(const Datum& type);

  Dispatcher& dispatcher_;
  Builder& builder_;
  const Entry& entry_;
  bool direct_ = false;
  const Node* subject_ = nullptr;
  std::size_t outputs_ = 0;
  /// For each, its index in the model and how many conditions the model had before it.
  std::vector<std::pair<std::size_t, std::size_t>> open_graphs_;
  /// Each with the number of graphs that were open.
  std::vector<std::pair<Dispatcher::Mark, std::size_t>> marks_;
};

}  // namespace opweave::impl
