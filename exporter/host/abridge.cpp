#include "exporter/host/abridge.hpp"

#include <algorithm>
#include <bit>

#include "ir/torch/dependents.hpp"

namespace opweave::impl {
namespace {

constexpr std::size_t fewest_nodes = 1000;

using Key = std::vector<std::int64_t>;

void add(Key& key, std::string_view text) {
  key.push_back(std::ssize(text));
  key.insert(key.end(), text.begin(), text.end());
}

void add(Key& key, const std::optional<Sym>& size) {
  const bool dynamic = size && !size->known();
  key.push_back(static_cast<int>(size.has_value()) + static_cast<int>(dynamic));
  key.push_back(dynamic ? size->expr()->id : size.value_or(0).value());
}

void add(Key& key, const RecordedType& type) {
  key.insert(key.end(), {type.kind, static_cast<std::int64_t>(type.dtype)});
  for (const std::optional<RecordedDims>* dims : {&type.shape, &type.strides}) {
    key.push_back(*dims ? std::ssize(**dims) : -1);
    for (const std::optional<Sym>& size : dims->value_or(RecordedDims{})) add(key, size);
  }
  add(key, type.value);
}

class Abridger {
 public:
  explicit Abridger(const Program& whole)
      : whole_(whole),
        live_(live_values(whole, [](const SourceNode& node) { return node.results.empty(); })),
        from_data_(whole.values.size()),
        replacement_(whole.values.size()) {
    for (SourceId id = 0; id < replacement_.size(); ++id) replacement_[id] = id;
    for (const ProgramInput& input : whole.inputs) from_data_[input.value] = is_tensor(input.value);
  }

  std::unique_ptr<Abridged> run() {
    const std::vector<SourceNode>& all = whole_.blocks.front().nodes;
    std::vector<SourceNode> kept;
    std::map<Key, std::size_t> first;
    std::map<std::size_t, std::vector<Location>> repeats;
    for (const SourceNode& node : all) {
      const auto [like, is_new] = first.try_emplace(key_of(node), kept.size());
      if (is_new) {
        kept.push_back(node);
        continue;
      }
      const std::vector<SourceId> own = results_of(node);
      const std::vector<SourceId> others = results_of(kept[like->second]);
      for (std::size_t i = 0; i < own.size(); ++i) replacement_[own[i]] = others[i];
      repeats[like->second].push_back(node.location());
    }
    if (kept.size() > all.size() / 2) return nullptr;

    auto abridged = std::make_unique<Abridged>(whole_);
    Program& program = abridged->program;
    program.blocks.front().nodes = std::move(kept);
    replace_uses(program);
    keep_alive(program);
    for (auto& [index, places] : repeats) abridged->repeats[&program.blocks.front().nodes[index]] = std::move(places);
    return abridged;
  }

 private:
  [[nodiscard]] bool is_tensor(SourceId id) const {
    return whole_.values[id].type.kind == OPW_TENSOR && whole_.values[id].type.dtype != undefined;
  }

  /// A rule sees only the type of what is computed from the inputs' elements, and has no use for those of a float
  /// weight.
  void add_datum(Key& key, const Datum& datum) const {
    key.insert(key.end(), {datum.kind, datum.count});
    for (const Datum& item : items_of(datum)) add_datum(key, item);
    if (datum.kind == OPW_STRING) add(key, text_of(datum));
    if (datum.kind == OPW_SOURCE) {
      const SourceValue& value = whole_.values[id_of(datum)];
      const bool weight = value.data && is_floating(value.type.dtype) && value.data->numel() > 1;
      const bool by_type = weight || from_data_[id_of(datum)];
      key.push_back(by_type ? -1 - static_cast<int>(weight) : static_cast<std::int64_t>(replacement_[id_of(datum)]));
      if (by_type) add(key, value.type);
    } else if (datum.kind == OPW_FLOAT) {
      key.push_back(std::bit_cast<std::int64_t>(datum.as.f));
    } else if (datum.kind != OPW_STRING && datum.kind != OPW_NONE && datum.kind != OPW_COMPLEX &&
               !is_container(datum)) {
      key.push_back(datum.as.i);
    }
  }

  void add_call(Key& key, const Call& call) const {
    add(key, call.op);
    for (const Argument& argument : call.arguments) {
      add(key, argument.name);
      add_datum(key, argument.value);
    }
  }

  /// Also notes which results come from data.
  Key key_of(const SourceNode& node) {
    Key key;
    add_call(key, node);
    if (node.adapter) add_call(key, {node.adapter->op, {{{}, node.adapter->setting}}});
    for (const Fusion& fusion : node.fusions) add_call(key, fusion.call);
    bool reads_data = false;
    for (const Argument& argument : node.arguments)
      for_each_source(argument.value, [&](SourceId id) { reads_data = reads_data || from_data_[id]; });
    for (const SourceId id : results_of(node)) {
      from_data_[id] = reads_data && is_tensor(id);
      key.push_back(live_[id] ? 1 : 0);
      add(key, whole_.values[id].type);
    }
    return key;
  }

  void replace_uses(Program& program) const {
    const auto replace = [&](Datum& datum) {
      datum = program.arena->map(datum, [&](const Datum& leaf) {
        return leaf.kind == OPW_SOURCE ? source_datum(replacement_[id_of(leaf)]) : leaf;
      });
    };
    const auto replace_in = [&](Call& call) { std::ranges::for_each(call.arguments, replace, &Argument::value); };
    for (Block& block : program.blocks) {
      for (SourceNode& node : block.nodes) {
        replace_in(node);
        std::ranges::for_each(node.fusions, replace_in, &Fusion::call);
      }
      std::ranges::for_each(block.outputs, replace);
    }
    std::ranges::for_each(program.outputs, replace, &ProgramOutput::value);
    std::ranges::for_each(program.updates, replace, &Update::value);
  }

  /// A node whose users were left out must still be lowered.
  void keep_alive(Program& program) const {
    const std::vector<bool> used = live_values(program);
    if (program.outputs.size() == 1 && program.outputs.front().name.empty()) program.outputs.front().name = "output";
    for (const SourceNode& node : program.blocks.front().nodes) {
      for (const SourceId id : results_of(node)) {
        if (live_[id] && !used[id]) program.outputs.push_back({"kept_" + std::to_string(id), source_datum(id)});
      }
    }
  }

  const Program& whole_;
  std::vector<bool> live_;
  std::vector<bool> from_data_;
  std::vector<SourceId> replacement_;
};

}  // namespace

std::unique_ptr<Abridged> abridge(const Program& program) {
  return program.blocks.front().nodes.size() < fewest_nodes ? nullptr : Abridger(program).run();
}

}  // namespace opweave::impl
