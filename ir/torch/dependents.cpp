#include "ir/torch/dependents.hpp"

#include <algorithm>
#include <array>
#include <set>

namespace opweave::impl {
namespace {

std::vector<Datum> outputs_of(const Program& program, const Block& block) {
  std::vector<Datum> leaves;
  for (const Datum& output : block.outputs) add_leaves(program, output, leaves);
  if (&block != &program.blocks.front()) return leaves;
  for (const ProgramOutput& output : program.outputs) add_leaves(program, output.value, leaves);
  for (const Update& update : program.updates) add_leaves(program, update.value, leaves);
  return leaves;
}

}  // namespace

std::vector<SourceId> results_of(const SourceNode& node) {
  std::vector<SourceId> ids;
  for (const Datum& result : node.results) for_each_source(result, [&](SourceId id) { ids.push_back(id); });
  return ids;
}

void add_leaves(const Program& program, const Datum& datum, std::vector<Datum>& leaves) {
  for_each_leaf(datum, [&](const Datum& leaf) {
    leaves.push_back(leaf);
    if (leaf.kind != OPW_BLOCK) return;
    const Block& block = program.blocks[id_of(leaf)];
    for (const SourceNode& node : block.nodes) {
      for (const Argument& argument : node.arguments) add_leaves(program, argument.value, leaves);
    }
    for (const Datum& output : block.outputs) add_leaves(program, output, leaves);
  });
}

Datum dependents_of(const Program& program, const Datum& values, Arena& arena) {
  std::set<SourceId> reached;
  for_each_source(values, [&](SourceId id) { reached.insert(id); });
  const auto any_reached = [&](const std::vector<Datum>& leaves) {
    return std::ranges::any_of(
        leaves, [&](const Datum& leaf) { return leaf.kind == OPW_SOURCE && reached.contains(id_of(leaf)); });
  };
  std::vector<Datum> found;
  const auto note = [&](std::string_view op, const std::vector<Datum>& read, const std::vector<Datum>& results) {
    if (!any_reached(read)) return;
    found.push_back(arena.container(OPW_TUPLE, std::array{arena.text(op), arena.list(read), arena.list(results)}));
    for (const Datum& result : results) reached.insert(id_of(result));
  };
  for (const Block& block : program.blocks) {
    for (const SourceNode& node : block.nodes) {
      std::vector<Datum> read;
      std::vector<Datum> results;
      for (const Argument& argument : node.arguments) add_leaves(program, argument.value, read);
      for (const SourceId id : results_of(node)) results.push_back(source_datum(id));
      note(node.op, read, results);
    }
    note("", outputs_of(program, block), {});
  }
  return arena.list(found);
}

std::pair<const SourceNode*, std::size_t> producer_of(const Program& program, SourceId value) {
  for (const Block& block : program.blocks) {
    for (const SourceNode& node : block.nodes) {
      std::size_t place = 0;
      bool found = false;
      for (const Datum& result : node.results) {
        for_each_leaf(result, [&](const Datum& leaf) {
          found = found || (leaf.kind == OPW_SOURCE && id_of(leaf) == value);
          if (!found) ++place;
        });
      }
      if (found) return {&node, place};
    }
  }
  return {nullptr, 0};
}

}  // namespace opweave::impl
