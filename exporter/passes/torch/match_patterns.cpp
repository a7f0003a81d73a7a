// Asks the packs' patterns about each node. Lowering uses a match if a rule takes it.
#include <algorithm>

#include "core/dispatch/source_calls.hpp"
#include "core/plugins/context.hpp"
#include "exporter/passes/common/passes.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

struct Producer {
  const SourceNode* node = nullptr;
  std::size_t result = 0;
};

class Matching final : public opw_context {
 public:
  Matching(const Program& program, const SourceNode& root, const Registry& registry,
           const std::vector<Producer>& producers)
      : opw_context(program, &root), registry_(registry), producers_(producers) {}

  Datum about(opw_question question, const Datum& subject) override {
    if (question == OPW_ABOUT_HAS_RULE)
      return bool_datum(registry_.entry(registry_.find(text_of(subject)), OPW_ENTRY_RULE) != nullptr);
    if (subject.kind != OPW_SOURCE || id_of(subject) >= producers_.size()) return opw_context::about(question, subject);
    if (question == OPW_ABOUT_ELEMENTS)
      return source(subject).data ? small_elements(*source(subject).data, arena) : Datum{};
    const Producer& producer = producers_[id_of(subject)];
    if (question != OPW_ABOUT_PRODUCER || producer.node == nullptr) return {};
    return describe_producer(*producer.node, producer.result, registry_, arena);
  }

  RecordedType type_of(const Datum& value) override {
    RecordedType type = opw_context::type_of(value);
    if (value.kind == OPW_SOURCE) read_.push_back(id_of(value));
    return type;
  }

  [[nodiscard]] Fusion fusion(const Entry& pattern, const Datum& match) const {
    const Data parts = items_of(match);
    if (parts.size() < 2 || parts[0].kind != OPW_STRING)
      throw blame(pattern, "it did not return (operator, [arguments])");
    Fusion found{{text_of(parts[0]), {}}, {}, read_, &pattern};
    const auto check = [&](SourceId id) {
      if (id >= producers_.size()) throw blame(pattern, "a handle is no source value");
    };
    for_each_source(match, check);
    for (const Datum& argument : items_of(parts[1])) found.call.arguments.push_back({{}, argument});
    if (parts.size() > 2) for_each_source(parts[2], [&](SourceId id) { found.also_defines.push_back(id); });
    check_call(pattern, found.call);
    return found;
  }

 private:
  /// The operator's pack may be off.
  void check_call(const Entry& pattern, const Call& call) const {
    const Record* record = registry_.find(call.op);
    if (record == nullptr) record = registry_.declared(call.op);
    const std::span<const Entry* const> entries =
        record != nullptr ? std::span(record->entries) : std::span<const Entry* const>();
    const auto declaration = std::ranges::find(entries, OPW_ENTRY_OPERATOR, &Entry::kind);
    if (declaration == entries.end())
      throw blame(pattern, cat("it gave a call of ", call.op, ", which no pack declares"));
    try {
      bind_arguments((*declaration)->schema(), call.arguments, arena);
    } catch (const Decline& mismatch) {
      throw blame(pattern, cat("its arguments do not fit ", call.op, ": ", mismatch.what()));
    }
  }

  const Registry& registry_;
  const std::vector<Producer>& producers_;
  std::vector<SourceId> read_;
};

}  // namespace

bool match_patterns(Program& program, PassContext& pass) {
  const Registry& registry = pass.registry;
  bool matched = false;
  std::vector<Producer> producers(program.values.size());
  for (const Block& block : program.blocks) {
    for (const SourceNode& node : block.nodes) {
      std::size_t result = 0;
      for (const Datum& item : node.results) {
        for_each_leaf(item, [&](const Datum& leaf) {
          if (leaf.kind == OPW_SOURCE) producers[id_of(leaf)] = {&node, result};
          ++result;
        });
      }
    }
  }
  for (Block& block : program.blocks) {
    for (SourceNode& node : block.nodes) {
      const Record* record = registry.declared(node.op);
      if (node.adapter || record == nullptr ||
          std::ranges::count(record->entries, OPW_ENTRY_PATTERN, &Entry::kind) == 0)
        continue;
      const auto arguments = ordered_arguments(registry.schema(*record), node, *program.arena);
      for (const Entry* pattern : record->entries) {
        if (!arguments || pattern->kind != OPW_ENTRY_PATTERN) continue;
        try {
          if (!registry.is_on(*pattern->plugin)) {
            if (!pass.explains) continue;
            throw Decline(Loss::switched_off, cat("the pack '", pattern->plugin->name, "' is found but off"));
          }
          Matching cx(program, node, registry, producers);
          if (const Datum match = cx.run(*pattern, *arguments); match.kind != OPW_NONE) {
            node.fusions.push_back(cx.fusion(*pattern, match));
            matched = true;
          } else if (pass.explains) {
            throw Decline("it does not match");
          }
        } catch (const Decline& decline) {
          if (pass.explains) node.unmatched.push_back({describe_rule(*pattern), decline.why(), decline.what()});
        } catch (const PluginError& fault) {
          throw blame(*pattern, fault.what());
        }
      }
    }
  }
  return matched;
}

}  // namespace opweave::impl
