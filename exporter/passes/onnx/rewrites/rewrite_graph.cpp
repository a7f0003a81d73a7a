// Runs the rewrites that get the whole graph, such as quantization.
#include <algorithm>
#include <utility>

#include "core/dispatch/operands.hpp"
#include "core/dispatch/plugin_tensors.hpp"
#include "core/dispatch/rule_context.hpp"
#include "exporter/passes/onnx/rewrites/node_replacer.hpp"
#include "ir/onnx/weight_bytes.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// Gives a model other outputs, and puts its graphs back as they were.
class OtherOutputs {
 public:
  OtherOutputs(Model& model, std::vector<Value*> outputs)
      : model_(model),
        graphs_(model.graphs.begin(), model.graphs.end()),
        outputs_(std::exchange(model.main().outputs, std::move(outputs))),
        names_(std::exchange(model.output_names, {})) {
    for (std::size_t i = 0; i < model.main().outputs.size(); ++i) model.output_names.push_back(cat("#", i));
  }
  OtherOutputs(const OtherOutputs&) = delete;
  OtherOutputs& operator=(const OtherOutputs&) = delete;

  /// Readers holds the addresses of the outputs, so each list keeps its memory.
  ~OtherOutputs() {
    model_.main().outputs = std::move(outputs_);
    model_.output_names = std::move(names_);
    for (std::size_t i = 0; i < graphs_.size(); ++i) {
      model_.graphs[i].nodes = std::move(graphs_[i].nodes);
      std::ranges::copy(graphs_[i].outputs, model_.graphs[i].outputs.begin());
    }
  }

 private:
  Model& model_;
  std::vector<Graph> graphs_;
  std::vector<Value*> outputs_;
  std::vector<std::string> names_;
};

class GraphContext final : public RuleContext {
 public:
  GraphContext(NodeReplacer& replacer, const Entry& entry, PassContext& cx)
      : RuleContext(replacer.dispatcher, entry, false), replacer_(replacer), rewrite_(entry), cx_(cx) {}

  void rewrite(const Model& model) {
    std::vector<Datum> outer;
    std::vector<Datum> inner;
    for (const Node* each : model.main().nodes) {
      if (!each->checks) outer.push_back(described(each));
      for_each_subgraph(*each, [&](const Graph& graph) {
        for_each_node(graph, [&](const Node& nested) {
          if (!nested.checks) inner.push_back(described(&nested));
        });
      });
    }
    std::vector<Datum> outputs;
    for (std::size_t i = 0; i < model.output_names.size(); ++i)
      outputs.insert(outputs.end(), {arena.text(model.output_names[i]), tensor_datum(model.main().outputs[i])});
    const std::array arguments{arena.list(outer), arena.list(inner), arena.container(OPW_DICT, outputs)};
    with_plugin_reads([&] { run(rewrite_, arguments); });
    if (broken_) throw PluginError("it went on after rewrite_nodes had failed");
  }

  void rewrite_nodes(opw_callback callback, void* data) override {
    const Entry visitor{.plugin = rewrite_.plugin,
                        .kind = rewrite_.kind,
                        .name = rewrite_.name,
                        .since = rewrite_.since,
                        .callback = callback,
                        .data = {data, [](void*) {}}};
    broken_ = true;
    replacer_.run([&](const Node& current, const NodeReplacer::Check& check) -> std::vector<Value*> {
      dispatcher().credit(*rewrite_.plugin);
      RuleContext at_node(dispatcher(), visitor, current, current.outputs.size());
      const Datum result = at_node.run(visitor, std::array{described(&current)});
      std::vector<Value*> values;
      if (result.kind == OPW_NONE) return values;
      for (const Datum& item : results_in(result, current.outputs.size()))
        values.push_back(value_of(dispatcher().builder, item));
      check(values);
      return values;
    });
    broken_ = false;
  }

  Datum open_session(Data tensors) override {
    if (broken_) throw PluginError("it opened a session while it was replacing nodes");
    if (!cx_.calibrate) return {};
    Model& model = cx_.lowered->model;
    std::vector<Value*> outputs;
    for (const Datum& tensor : tensors) outputs.push_back(value_of(dispatcher().builder, tensor));
    const OtherOutputs meanwhile(model, std::move(outputs));
    const Target anything(cx_.target.opset(), {});
    PassContext unrestricted{cx_.config, cx_.registry, anything, cx_.problems, cx_.callbacks};
    separate_outputs(model, unrestricted);
    sessions_.push_back({cx_.calibrate(model)});
    return int_datum(std::ssize(sessions_) - 1);
  }

  Datum run_session(const Datum& number) override {
    if (number.kind != OPW_INT || id_of(number) >= sessions_.size()) throw PluginError("a number is no session");
    auto& [next, arrays] = sessions_[id_of(number)];
    arrays.clear();
    std::optional<std::vector<TensorPtr>> results = next ? next() : std::nullopt;
    if (!results) {
      next = nullptr;
      return {};
    }
    std::vector<Datum> items;
    for (TensorPtr& result : *results) {
      const std::vector<std::byte>& bytes = arrays.emplace_back(converted(std::move(result), f32)->bytes());
      if (bytes.size() > std::numeric_limits<std::uint32_t>::max())
        throw Decline("a tensor is larger than 4 GiB; give smaller batches with --calibration");
      items.push_back({OPW_STRING, static_cast<std::uint32_t>(bytes.size()), {}});
      items.back().as.text = reinterpret_cast<const char*>(bytes.data());
    }
    return arena.list(items);
  }

  void metric(std::string_view name, std::string_view subject, const Datum& value) override {
    const Value* tensor = is_literal(value) ? nullptr : value_of(dispatcher().builder, value);
    if (tensor != nullptr && (!tensor->is_constant() || tensor->data->numel() != 1))
      throw PluginError("a metric is neither a number nor a constant of one element");
    cx_.lowered->metrics.emplace_back(Metric{cat(name), cat(subject), tensor != nullptr ? 0 : real_value(value)},
                                      tensor != nullptr ? tensor->data : nullptr);
  }

 private:
  struct OpenSession {
    NextBatch next;
    std::vector<std::vector<std::byte>> arrays;  ///< of its last run
  };

  NodeReplacer& replacer_;
  const Entry& rewrite_;
  PassContext& cx_;
  std::deque<OpenSession> sessions_;
  /// While the nodes are being replaced, the graph is not whole.
  bool broken_ = false;
};

}  // namespace

bool apply_graph_rewrites(Model& model, PassContext& cx) {
  const Record* record = cx.registry.find(whole_graph);
  const Ranking ranking =
      record != nullptr ? cx.registry.rank(*record, OPW_ENTRY_REWRITE, cx.target.opset()) : Ranking{};
  const auto quantizes = [](const Entry* rewrite) { return rewrite->plugin->name == "quantize"; };
  if (!cx.config.quantize.empty() && std::ranges::none_of(ranking.rules, quantizes))
    throw ExportError(Diagnostic::bad_config, "--quantize needs the pack 'quantize', which is switched off");
  if (ranking.rules.empty()) {
    if (cx.calibrate) {
      cx.problems.push_back({.id = Diagnostic::bad_config,
                             .severity = Severity::warning,
                             .message = "--calibration has no effect without --quantize"});
    }
    return false;
  }
  cx.lowered->metrics.emplace_back(Metric{cat(bytes_before), "", static_cast<double>(weight_bytes(model))}, nullptr);
  for (const Entry* rewrite : ranking.rules) {
    NodeReplacer replacer(model, cx);
    try {
      GraphContext(replacer, *rewrite, cx).rewrite(model);
    } catch (const Decline& refusal) {
      throw ExportError(Diagnostic::rewrite_failed, refusal.what());
    } catch (const PluginError& fault) {
      throw blame(*rewrite, fault.what());
    }
    cx.lowered->used.insert(rewrite);
    eliminate_dead_code(model, cx);
  }
  return true;
}

}  // namespace opweave::impl
