// Turns what a program does to one item of a batch into what it does to all.
// A pack marks the edges of a batch with the OPW_ENTRY_INLINE roles "enters batch", for the arguments (tensor, axis,
// level), and "leaves batch", for (tensor, level, size, axis). A node with the role "checks" is kept for its rule.
//
// A value that varies in some batches gets a leading axis for each, from the outermost on. A node that reads such a
// value becomes weave::batched, with the node itself as a block for one item.
#include "exporter/passes/torch/vmap/vectorize.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/dispatch/host_operators.hpp"
#include "core/dispatch/source_calls.hpp"
#include "core/plugins/context.hpp"
#include "exporter/passes/common/passes.hpp"

namespace opweave::impl {
namespace {

class Vectorizer {
 public:
  Vectorizer(Program& program, const Registry& registry)
      : program_(program), registry_(registry), arena_(*program.arena) {}

  bool run() {
    const std::size_t blocks = program_.blocks.size();
    for (std::size_t i = 0; i < blocks; ++i) {
      for (SourceNode& node : program_.blocks[i].nodes) visit(node);
    }
    return changed_;
  }

 private:
  /// The batches that a value varies in, by their depth.
  using Levels = std::set<std::int64_t>;

  std::vector<Datum> bound(const SourceNode& node) {
    const Record* record = registry_.declared(node.op);
    if (record == nullptr || node.adapter) return {};
    return ordered_arguments(registry_.schema(*record), node, arena_).value_or(std::vector<Datum>{});
  }

  void visit(SourceNode& node) {
    const Entry* trait = registry_.entry(registry_.declared(node.op), OPW_ENTRY_INLINE);
    const std::vector<Datum> given = trait != nullptr ? bound(node) : std::vector<Datum>{};
    opw_context cx(program_, &node);
    const std::string_view role = given.empty() ? "" : text_of(consult(cx, *trait, given).value_or(Datum{}));
    const bool of_value =
        node.results.size() == 1 && node.results[0].kind == OPW_SOURCE && !given.empty() && given[0].kind == OPW_SOURCE;
    if (role == "checks") {
      node.results.clear();
    } else if (role == "enters batch" && of_value && given.size() == 3) {
      enter(node, given[0], given[1].as.i, given[2].as.i);
    } else if (role == "leaves batch" && of_value && given.size() == 4) {
      leave(node, given[0], given[1].as.i, given[2], given[3].as.i);
    } else if (!levels_.empty() && !node.results.empty()) {
      batch(node);
    }
  }

  Levels levels_of(const Datum& value) const {
    const auto found = value.kind == OPW_SOURCE ? levels_.find(id_of(value)) : levels_.end();
    return found != levels_.end() ? found->second : Levels{};
  }

  /// The recorded type is that of an item.
  void add_axes(SourceId id, const Levels& levels) {
    RecordedType& type = program_.values[id].type;
    if (type.kind != OPW_TENSOR) return;
    type.strides.reset();
    if (levels.empty()) return;
    levels_[id] = levels;
    if (!type.shape) return;
    auto place = type.shape->begin();
    for (const std::int64_t level : levels) place = type.shape->insert(place, sizes_[level]) + 1;
  }

  void move_axis(SourceNode& node, const std::vector<Datum>& arguments, const Levels& levels) {
    node.op = host_operators::move_batch;
    node.arguments.clear();
    for (const Datum& argument : arguments) node.arguments.push_back({{}, argument});
    add_axes(id_of(node.results[0]), levels);
    changed_ = true;
  }

  void enter(SourceNode& node, const Datum& x, std::int64_t axis, std::int64_t level) {
    Levels levels = levels_of(x);
    const std::int64_t outer = std::ssize(levels);
    const RecordedDims shape = program_.values[id_of(x)].type.shape.value_or(RecordedDims{});
    axis += axis < 0 ? std::ssize(shape) : outer;
    sizes_[level] = axis >= 0 && axis < std::ssize(shape) ? shape[axis] : std::nullopt;
    levels.insert(level);
    move_axis(node, {x, int_datum(axis), int_datum(outer), {}}, levels);
  }

  void leave(SourceNode& node, const Datum& x, std::int64_t level, const Datum& size, std::int64_t axis) {
    Levels levels = levels_of(x);
    const bool varies = levels.erase(level) > 0;
    const std::int64_t outer = std::ssize(levels);
    move_axis(node, {x, varies ? int_datum(outer) : Datum{}, int_datum(axis < 0 ? axis : axis + outer), size}, levels);
  }

  /// A new value with the type of one item.
  Datum item_of(SourceId id) {
    SourceValue item = program_.values[id];
    const auto axes = static_cast<std::ptrdiff_t>(levels_of(source_datum(id)).size());
    if (item.type.shape) item.type.shape->erase(item.type.shape->begin(), item.type.shape->begin() + axes);
    item.type.strides.reset();
    return source_datum(program_.add_value(std::move(item)));
  }

  void batch(SourceNode& node) {
    std::vector<Datum> operands;
    Levels all;
    const auto operand_number = [&](const Datum& leaf) {
      return std::ranges::find_if(operands, [&](const Datum& one) { return same(one, leaf); }) - operands.begin();
    };
    for (const Argument& argument : node.arguments) {
      for_each_leaf(argument.value, [&](const Datum& leaf) {
        if (levels_of(leaf).empty() || operand_number(leaf) < std::ssize(operands)) return;
        operands.push_back(leaf);
        all.merge(levels_of(leaf));
      });
    }
    if (operands.empty()) return;

    Block body;
    std::vector<Datum> missing;
    for (const Datum& operand : operands) {
      body.inputs.push_back(id_of(item_of(id_of(operand))));
      std::vector<Datum> flags;
      for (const std::int64_t level : all) flags.push_back(bool_datum(!levels_of(operand).contains(level)));
      missing.push_back(arena_.list(flags));
    }
    const auto replaced = [&](const Datum& datum, const auto& replacement) {
      return arena_.map(
          datum, [&](const Datum& leaf) { return levels_of(leaf).empty() ? leaf : replacement(operand_number(leaf)); });
    };
    SourceNode& inner = body.nodes.emplace_back(node);
    for (Argument& argument : inner.arguments) {
      argument.value = replaced(argument.value, [&](std::int64_t i) { return source_datum(body.inputs[i]); });
    }
    const Datum marked = replaced(arena_.list(bound(node)), [&](std::int64_t i) {
      return arena_.container(OPW_DICT, std::array{arena_.text("operand"), int_datum(i)});
    });
    node.results.clear();
    for (Datum& result : inner.results) {
      result = arena_.map(result, [&](const Datum& leaf) {
        node.results.push_back(leaf);
        body.outputs.push_back(leaf.kind == OPW_SOURCE ? item_of(id_of(leaf)) : leaf);
        if (leaf.kind == OPW_SOURCE) add_axes(id_of(leaf), all);
        return body.outputs.back();
      });
    }
    program_.blocks.push_back(std::move(body));
    node.arguments = {{{}, arena_.text(node.op)},
                      {{}, marked},
                      {{}, arena_.list(operands)},
                      {{}, arena_.list(missing)},
                      {{}, handle(OPW_BLOCK, program_.blocks.size() - 1)}};
    node.op = host_operators::batched;
    node.adapter.reset();
  }

  Program& program_;
  const Registry& registry_;
  Arena& arena_;
  std::map<SourceId, Levels> levels_;
  std::map<std::int64_t, std::optional<Sym>> sizes_;  ///< by level, of the batch that was entered last
  bool changed_ = false;
};

}  // namespace

bool add_batch_axes(Program& program, const Registry& registry) { return Vectorizer(program, registry).run(); }

bool vectorize(Program& program, PassContext& cx) { return add_batch_axes(program, cx.registry); }

}  // namespace opweave::impl
