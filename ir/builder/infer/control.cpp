// Subgraphs and sequences: the places where one value stands for tensors of several shapes.
#include <algorithm>
#include <unordered_set>

#include "ir/builder/infer/inference.hpp"
#include "support/text.hpp"

namespace opweave::impl::infer {
namespace {

/// The symbols that have one value throughout a node's subgraphs, since they come from outside.
class Outside {
 public:
  explicit Outside(const Inference& in) : in_(in) {
    for (const Value* input : in.node.inputs) add(input);
    for_each_subgraph(in.node, [&](const Graph& graph) {
      std::unordered_set<const Graph*> enclosing;
      for (const Graph* outer = graph.parent; outer != nullptr; outer = outer->parent) {
        enclosing.insert(outer);
        for (const Value* input : outer->inputs) add(input);
      }
      const auto add_captured = [&](const std::vector<Value*>& values) {
        for (const Value* value : values) {
          if (value != nullptr && enclosing.contains(value->graph)) add(value);
        }
      };
      add_captured(graph.outputs);
      for_each_node(graph, [&](const Node& node) { add_captured(node.inputs); });
    });
  }

  /// The type of a subgraph's value, as it is seen from outside.
  [[nodiscard]] Type seen(Type type) const {
    if (!type.dims) return type;
    for (Sym& size : *type.dims) {
      const auto is_outer = [&](Sym symbol) { return symbols_.contains(symbol.expr()); };
      if (!size.known() && !std::ranges::all_of(symbols_in(size), is_outer)) size = in_.unknown();
    }
    return type;
  }

 private:
  void add(const Value* value) {
    if (value == nullptr || value->type.sequence) return;
    for (const auto* sizes : {&value->type.dims, &value->sizes}) {
      if (!*sizes) continue;
      for (const Sym size : **sizes) {
        if (size.known()) continue;
        for (const Sym symbol : symbols_in(size)) symbols_.insert(symbol.expr());
      }
    }
  }

  const Inference& in_;
  std::unordered_set<const Expr*> symbols_;
};

const Graph& subgraph(const Inference& in, std::string_view name, std::size_t inputs, std::size_t outputs) {
  Graph* const* graph = in.node.attribute<Graph*>(name);
  if (graph == nullptr || (*graph)->inputs.size() != inputs || (*graph)->outputs.size() != outputs) {
    in.fail(cat("needs a ", name, " with ", inputs, " inputs and ", outputs, " outputs"));
  }
  return **graph;
}

bool is_empty_sequence(const Value& value) { return value.producer != nullptr && value.producer->is("SequenceEmpty"); }

void branch(const Inference& in) {
  const std::size_t count = in.node.outputs.size();
  const Graph& then = subgraph(in, "then_branch", 0, count);
  const Graph& otherwise = subgraph(in, "else_branch", 0, count);
  const Outside outside(in);
  for (std::size_t i = 0; i < count; ++i) {
    in.type(i) = outside.seen(in.either(then.outputs[i]->type, otherwise.outputs[i]->type));
  }
}

/// A carried value keeps a size that the body passes on, or sets to what it was at the start.
Type carried(const Inference& in, const Value& initial, const Type& entering, Type leaving, const Outside& outside) {
  if (leaving.sequence && is_empty_sequence(initial)) return outside.seen(std::move(leaving));
  const auto& start = initial.type.dims;
  if (start && entering.dims && leaving.dims && entering.dims->size() == start->size() &&
      leaving.dims->size() == start->size()) {
    for (std::size_t i = 0; i < start->size(); ++i) {
      if ((*leaving.dims)[i] == (*entering.dims)[i]) (*leaving.dims)[i] = (*start)[i];
    }
  }
  return in.either(initial.type, leaving);
}

Type stacked(const Inference& in, Type type, std::int64_t axis, Sym count) {
  if (type.dims) {
    const auto at = static_cast<std::ptrdiff_t>(axis_of(in.node, axis, type.dims->size() + 1));
    type.dims->insert(type.dims->begin() + at, count);
  }
  return type;
}

Sym trip_count(const Inference& in, const Graph& body) {
  const Value* condition = in.node.input(1);
  const Value* next = body.outputs[0];
  while (next->producer != nullptr && next->producer->is("Identity")) next = next->producer->inputs[0];
  const bool starts = condition == nullptr || only_element(condition) == 1.0;
  const bool goes_on = next == body.inputs[1] || only_element(next) == 1.0;
  const auto limit = in.element(0);
  return starts && goes_on && limit ? max(*limit, 0) : in.unknown();
}

void loop(const Inference& in) {
  const std::size_t states = std::max<std::size_t>(in.node.inputs.size(), 2) - 2;
  const Graph& body = subgraph(in, "body", states + 2, in.node.outputs.size() + 1);
  const Outside outside(in);
  const Sym trips = trip_count(in, body);
  for (std::size_t i = 0; i < in.node.outputs.size(); ++i) {
    const Type& result = body.outputs[i + 1]->type;
    in.type(i) = i < states ? carried(in, *in.node.inputs[i + 2], body.inputs[i + 2]->type, result, outside)
                            : stacked(in, outside.seen(result), 0, trips);
  }
}

void scan(const Inference& in) {
  const auto scanned = static_cast<std::size_t>(in.node.integer("num_scan_inputs", 0));
  if (scanned == 0 || scanned > in.node.inputs.size()) in.fail("has a wrong num_scan_inputs");
  const std::size_t states = in.node.inputs.size() - scanned;
  if (in.node.outputs.size() < states) in.fail("needs an output for each state");
  const Graph& body = subgraph(in, "body", in.node.inputs.size(), in.node.outputs.size());
  const auto input_axes = list_of(in.node, "scan_input_axes", scanned, 0);
  const auto output_axes = list_of(in.node, "scan_output_axes", in.node.outputs.size() - states, 0);
  const Dims* along = in.dims(states);
  const Sym length = along != nullptr ? (*along)[axis_of(in.node, input_axes[0], along->size())] : in.unknown();
  const Outside outside(in);
  for (std::size_t i = 0; i < in.node.outputs.size(); ++i) {
    const Type& result = body.outputs[i]->type;
    in.type(i) = i < states ? carried(in, *in.node.inputs[i], body.inputs[i]->type, result, outside)
                            : stacked(in, outside.seen(result), output_axes[i - states], length);
  }
}

/// The type of one tensor of a sequence. A nameless symbol there may stand for another size in each.
Type element_type(const Inference& in) {
  Type type = in.node.inputs[0]->type;
  type.sequence = false;
  if (!type.dims) return type;
  const auto nameless = [](Sym symbol) { return as_atom(symbol)->name.empty(); };
  for (Sym& size : *type.dims) {
    if (!size.known() && std::ranges::any_of(symbols_in(size), nameless)) size = in.unknown();
  }
  return type;
}

void set_sequence(const Inference& in, Type element) {
  element.sequence = true;
  in.type() = std::move(element);
}

void sequence_construct(const Inference& in) {
  Type element = in.node.inputs[0]->type;
  for (const Value* input : in.node.inputs) element = in.either(element, input->type);
  set_sequence(in, std::move(element));
}

void sequence_insert(const Inference& in) {
  const Type& added = in.node.inputs[1]->type;
  set_sequence(in, is_empty_sequence(*in.node.inputs[0]) ? added : in.either(element_type(in), added));
}

void split_to_sequence(const Inference& in) {
  Type element = in.node.inputs[0]->type;
  if (element.dims) {
    const auto at = element.dims->begin() + static_cast<std::ptrdiff_t>(in.axis(0, element.dims->size()));
    *at = in.node.input(1) != nullptr ? in.unknown() : 1;
    if (in.node.input(1) == nullptr && in.node.integer("keepdims", 1) == 0) element.dims->erase(at);
  }
  set_sequence(in, std::move(element));
}

void concat_from_sequence(const Inference& in) {
  Type type = element_type(in);
  if (in.node.integer("new_axis", 0) != 0) {
    type = stacked(in, type, in.node.integer("axis", 0), in.unknown());
  } else if (type.dims) {
    (*type.dims)[in.axis(0, type.dims->size())] = in.unknown();
  }
  in.type() = std::move(type);
}

void sequence_map(const Inference& in) {
  const Graph& body = subgraph(in, "body", in.node.inputs.size(), in.node.outputs.size());
  const Outside outside(in);
  for (std::size_t i = 0; i < body.outputs.size(); ++i) {
    in.type(i) = outside.seen(body.outputs[i]->type);
    in.type(i).sequence = true;
  }
}

}  // namespace

void add_control(Handlers& handlers) {
  handlers.always({"If"}, branch);
  handlers.always({"Loop"}, loop);
  handlers.always({"Scan"}, scan);
  handlers.always({"SequenceEmpty"}, [](const Inference& in) {
    set_sequence(in, {.dtype = static_cast<DType>(in.node.integer("dtype", OPW_F32))});
  });
  handlers.always({"SequenceConstruct"}, sequence_construct);
  handlers.always({"SequenceInsert"}, sequence_insert);
  handlers.always({"SequenceErase"}, [](const Inference& in) { set_sequence(in, element_type(in)); });
  handlers.always({"SequenceAt"}, [](const Inference& in) { in.type() = element_type(in); });
  handlers.always({"SequenceLength"}, [](const Inference& in) { in.set({}); });
  handlers.always({"SplitToSequence"}, split_to_sequence);
  handlers.always({"ConcatFromSequence"}, concat_from_sequence);
  handlers.always({"SequenceMap"}, sequence_map);
}

}  // namespace opweave::impl::infer
