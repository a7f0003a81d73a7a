#include "exporter/passes/torch/sizes/size_reads.hpp"

#include <algorithm>
#include <ranges>

#include "support/errors.hpp"

namespace opweave::impl {
namespace {

constexpr std::string_view from_read =
    "the capture took a sliced tensor's size for another's, and the saved program does not tell which of them the code "
    "reads";
constexpr std::string_view from_rebinding =
    "the capture took a broadcast tensor for the original, and the saved program does not tell which of them the code "
    "uses";

bool is_number(const RecordedType& type) { return type.kind == OPW_SIZE || type.kind == OPW_NUMBER; }

bool mentions(const Dims& dims, Sym symbol) {
  return std::ranges::any_of(dims, [&](Sym dim) { return std::ranges::count(symbols_in(dim), symbol) > 0; });
}

}  // namespace

SizeReads::SizeReads(const Program& program, const Registry& registry, const Lowered& trial)
    : program_(program),
      registry_(registry),
      trial_(trial),
      live_(live_values(program)),
      uses_by_value_(program.values.size()),
      users_(program.values.size()) {
  for (const ProgramOutput& output : program.outputs) use(output.value, {{nullptr, true, true}});
  walk(program.blocks.front());
}

void SizeReads::use(const Datum& datum, const std::vector<Use>& uses) {
  for_each_leaf(datum, [&](const Datum& leaf) {
    if (leaf.kind == OPW_BLOCK) {
      for (const Datum& output : program_.blocks[id_of(leaf)].outputs) use(output, uses);
      walk(program_.blocks[id_of(leaf)]);
    }
    for (std::size_t i = 0; leaf.kind == OPW_SOURCE && i < uses.size(); ++i) users_[id_of(leaf)].insert(uses[i].node);
    if (leaf.kind != OPW_SOURCE || !is_number(program_.values[id_of(leaf)].type)) return;
    const RecordedType& type = program_.values[id_of(leaf)].type;
    for (Use each : uses) {
      each.as_number = each.as_number || type.kind == OPW_NUMBER;
      uses_by_value_[id_of(leaf)].push_back(each);
      if (type.value && !type.value->known()) uses_[type.value->expr()].push_back(each);
    }
  });
}

void SizeReads::walk(const Block& block) {
  for (const SourceNode& node : std::views::reverse(block.nodes)) {
    bool gives_tensor = false;
    // A number is used where the numbers computed from it are. The last use of each kind stands for all.
    std::vector<Use> passed_on;
    for_each_source(program_.arena->list(node.results), [&](SourceId id) {
      gives_tensor = gives_tensor || (live_[id] && !is_number(program_.values[id].type));
      for (const bool as_number : {false, true}) {
        const auto order = [&](const Use& each) {
          return std::pair(each.as_number == as_number, each.node != nullptr ? each.node->number : SIZE_MAX);
        };
        if (uses_by_value_[id].empty()) continue;
        passed_on.push_back(std::ranges::max(uses_by_value_[id], {}, order));
        passed_on.back().direct = false;
      }
    });
    if (gives_tensor) nodes_.push_back(&node);
    const Record* record = registry_.declared(node.op);
    for (const Argument& argument : node.arguments) {
      const auto takes_tensor = [&](const Parameter& parameter) {
        return parameter.name == argument.name && parameter.kind == Parameter::Kind::tensor;
      };
      const bool as_number =
          record == nullptr || std::ranges::any_of(registry_.schema(*record).parameters, takes_tensor);
      if (gives_tensor || !passed_on.empty())
        use(argument.value, gives_tensor ? std::vector<Use>{{&node, as_number, true}} : passed_on);
    }
  }
}

Dims SizeReads::shape_of(const Datum& value) const {
  return value.kind == OPW_SOURCE ? trial_.shapes[id_of(value)].value_or(Dims{}) : Dims{};
}

/// Whether the use means the same with `actual`, or only makes sense with `recorded`.
bool SizeReads::is_harmless(const Use& use, Sym recorded, Sym actual) const {
  if (use.node == nullptr || use.as_number || !use.direct || use.node->results.size() != 1) return false;
  const Dims from = shape_of(use.node->arguments.front().value);
  const Dims to = shape_of(use.node->results.front());
  // A reshape of a tensor that truly has this size
  if (from != to && std::ranges::count(from, recorded) > 0 && product(from) == product(to)) return true;
  // A bound that is clamped anyway, as in table[:n] for a table that is no longer than the tensor
  if (!is_symbol(recorded) || mentions(from, recorded) || !mentions(to, recorded)) return false;
  return std::ranges::all_of(to, [&](Sym dim) { return replace(dim, {{recorded.expr()->id, actual}}) == dim; });
}

std::vector<AmbiguousRead> SizeReads::ambiguous(const Bindings& merged) const {
  std::vector<AmbiguousRead> found;
  std::set<std::pair<const Expr*, std::string>> seen;
  for (const SourceNode* node : std::views::reverse(nodes_)) {
    bool asked_for = false;
    for (const Argument& argument : node->arguments) {
      for_each_source(argument.value,
                      [&](SourceId id) { asked_for = asked_for || is_number(program_.values[id].type); });
    }
    for_each_source(program_.arena->list(node->results), [&](SourceId id) {
      const RecordedDims recorded = program_.values[id].type.shape.value_or(RecordedDims{});
      const Dims own = shape_of(source_datum(id));
      for (std::size_t axis = 0; axis < recorded.size() && axis < own.size(); ++axis) {
        if (!recorded[axis] || recorded[axis] == own[axis] || !reads(*recorded[axis])) continue;
        const Sym size = *recorded[axis];
        const std::optional<Sym> actual = substitute(own[axis], merged);
        if (!actual || actual == size || !seen.emplace(size.expr(), actual->text()).second) continue;
        const auto& uses = uses_.at(size.expr());
        const auto later = std::ranges::find_if(uses, [&](const Use& use) {
          return (use.node == nullptr || use.node->number > node->number) && !is_harmless(use, size, *actual);
        });
        if (later != uses.end())
          found.push_back(
              {size, *actual, asked_for, (later->node != nullptr ? later->node : node)->location(), from_read});
      }
    });
  }
  return found;
}

std::vector<AmbiguousRead> SizeReads::rebound_inputs(const Bindings& merged) const {
  const auto as_captured = [&](const Datum& value) {
    RecordedDims shape = program_.values[id_of(value)].type.shape.value_or(RecordedDims{});
    for (std::optional<Sym>& size : shape) size = size ? std::optional(replace(*size, merged)) : size;
    return shape;
  };
  std::vector<AmbiguousRead> found;
  for (const SourceNode* node : nodes_) {
    const Data inputs = node->arguments.size() == 1 ? items_of(node->arguments.front().value) : Data();
    const Data results = node->results.size() == 1 ? items_of(node->results.front()) : Data(node->results);
    // If one operator alone takes them all, as a loss does, then the results are what the code means.
    const auto has_the_one_user = [&](const Datum& one) {
      return one.kind == OPW_SOURCE && users_[id_of(one)].size() == 1 &&
             users_[id_of(one)] == users_[id_of(results[0])];
    };
    if (inputs.size() != results.size() || std::ranges::all_of(results, has_the_one_user)) continue;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Dims from = shape_of(inputs[i]);
      const Dims to = shape_of(results[i]);
      if (from.empty() || from.size() != to.size() || !live_[id_of(results[i])] ||
          as_captured(inputs[i]) != as_captured(results[i]))
        continue;
      for (std::size_t axis = 0; axis < from.size(); ++axis) {
        if (from[axis] != to[axis]) found.push_back({from[axis], to[axis], true, node->location(), from_rebinding});
      }
    }
  }
  return found;
}

bool SizeReads::meet(Sym a, Sym b) const {
  return std::ranges::any_of(nodes_, [&](const SourceNode* node) {
    Dims taken;
    Dims given;
    const auto collect = [&](const Datum& datum, Dims& dims) {
      for_each_leaf(datum, [&](const Datum& leaf) { std::ranges::copy(shape_of(leaf), std::back_inserter(dims)); });
    };
    for (const Argument& argument : node->arguments) collect(argument.value, taken);
    for (const Datum& result : node->results) collect(result, given);
    const bool takes_one_tensor = !node->arguments.empty() && taken == shape_of(node->arguments.front().value);
    return !takes_one_tensor && mentions(taken, a) && mentions(taken, b) && !(mentions(given, a) && mentions(given, b));
  });
}

}  // namespace opweave::impl
